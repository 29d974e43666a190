// What capture learns by stepping into a call must leave no trace in the driver.
import { AsyncLocalStorage } from "node:async_hooks";
import { expect, test } from "vitest";
import { captureFunction } from "../../src/functions/capture/capture.js";
import { restoreFunction } from "../../src/functions/restore/restore.js";
import { decodeInline, encodeValue } from "../../src/values/codec.js";

const ship = (fn) => restoreFunction(decodeInline(encodeValue(captureFunction(fn).payload, "task")));

test("reading `this` runs none of the function, whatever it starts with", async () => {
  const ran = [];
  const note = (what) => ran.push(what);
  class Model {
    k = 7;
    arrows = [
      () => (note("body"), this.k),
      async () => (note("async"), this.k),
      (x = note("default")) => x && this.k,
      ({ a: { b = note("pattern") } = {} } = {}, [c = note("element")] = []) => b && c && this.k,
      () => {
        try {
          return this.k;
        } finally {
          note("finally");
        }
      },
    ];
  }
  const shipped = new Model().arrows.map(ship);
  expect(ran).toEqual([]);
  for (const arrow of await Promise.all(shipped)) expect(await arrow()).toBe(7);
});

test("probing a variable leaves its value, and constructs no class", async () => {
  const made = [];
  const make = () => {
    let count = -0;
    class Ticket {
      id = made.push(++count);
    }
    function* peek() {
      yield count;
    }
    return { Ticket, peek, read: () => count };
  };
  const [a, b] = [make(), make()];
  const mixed = [b.peek, a.Ticket, b.Ticket, a.peek];
  const task = ship(() => (new mixed[1](), [...mixed[3](), ...mixed[0]()]));
  expect([a.read(), b.read(), made]).toEqual([-0, -0, []]);
  expect((await task)()).toEqual([1, -0]);
});

test("the driver goes on as before: its context, its microtasks and its own `debugger` statements", async () => {
  const storage = new AsyncLocalStorage();
  const owner = {
    k: 2,
    make() {
      return async () => this.k;
    },
  };
  const captureThenRead = async () => {
    await null;
    captureFunction(owner.make());
    // eslint-disable-next-line no-debugger -- the debugger is still on here
    debugger;
    await null;
    return storage.getStore();
  };
  expect(await Promise.all([1, 2].map((store) => storage.run(store, captureThenRead)))).toEqual([1, 2]);
});

test("views of one buffer still share it when one has a property", async () => {
  const bytes = new Uint8Array(4000);
  const matrix = Object.defineProperty(new Float64Array(bytes.buffer), "rows", { value: 2 });
  const task = await ship(() => ((bytes[7] = 0x40), [matrix[0], matrix.rows]));
  expect(task()).toEqual([2, 2]);
});
