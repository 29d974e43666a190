import { Socket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { deserialize, serialize } from "node:v8";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { captureFunction } from "../../src/functions/capture/capture.js";
import { hasInspector, internalsOf, listScopes } from "../../src/functions/capture/inspector.js";
import { loaderFlags } from "../../src/functions/loader.js";
import { moduleTask } from "../../src/functions/module-task.js";
import { restoreFunction } from "../../src/functions/restore/restore.js";

const ship = (fn) => restoreFunction(deserialize(serialize(captureFunction(fn).payload)));

function refusal(fn) {
  try {
    captureFunction(fn);
  } catch (error) {
    expect(error.code).toBe("NOT_SERIALIZABLE");
    return error.message;
  }
  throw new Error("It was captured.");
}

test("variables travel as they are at each capture", async () => {
  let step = 1;
  const options = { size: 1 };
  const task = () => [step, options.size];
  const first = ship(task);
  step = options.size = 2;
  const second = ship(task);
  expect([(await first)(), (await second)()]).toEqual([
    [1, 1],
    [2, 2],
  ]);
});

test("a `var` in a loop is read again, and so is a constant that was not yet set", async () => {
  const early = () => late;
  captureFunction(early);
  const late = 5;
  expect((await ship(early))()).toBe(5);

  const read = () => current;
  const seen = [];
  for (const value of [1, 2]) {
    // eslint-disable-next-line no-var
    var current = value;
    seen.push((await ship(read))());
  }
  expect(seen).toEqual([1, 2]);
});

test("a capture is reused only when no task can change it", () => {
  const twice = (make) => captureFunction(make()) === captureFunction(make());
  const [factor, cache] = [2, []];
  expect(twice(() => (x) => x * x)).toBe(true);
  expect(twice(() => (x) => Math.sqrt(x) * factor)).toBe(true);
  expect(twice(() => (x) => cache.push(x))).toBe(false);
  const [a, b] = [1, 2].map((k) => captureFunction((x) => x * k));
  expect(a.key).toBe(b.key);
  expect(a.payload).not.toEqual(b.payload);
});

const TOP_LEVEL = { size: 1 };

test("closures in a long loop each get their own variables", async () => {
  const shadowing = (Math) => () => Math.PI;
  const ships = Array.from({ length: 300 }, (_, index) => {
    TOP_LEVEL.size = index;
    const tasks = [() => TOP_LEVEL.size, () => index + 0, index < 250 ? () => Math.PI : shadowing({ PI: 3 })];
    return Promise.all(tasks.map(async (task) => (await ship(task))()));
  });
  expect(await Promise.all(ships)).toEqual(ships.map((_, index) => [index, index, index < 250 ? Math.PI : 3]));
});

test("a short function is not taken to be self-contained when it is not", async () => {
  const [rest, é, $] = [[1], 2, 3];
  const tasks = [(x) => [x, ...rest], (x) => x + é, (x) => `${x}${$}`, (x) => x?.y ?? rest, (x) => (x ? 0.5 : $)];
  for (const task of tasks) expect((await ship(task))(0)).toEqual(task(0));
});

test("what a function does not use stays behind", async () => {
  const socket = new Socket();
  const size = 3;
  const [task] = [() => size, () => socket];
  expect((await ship(task))()).toBe(3);
});

test("a method that stands alone, and a function's own properties", async () => {
  const { method } = {
    async method(x) {
      return x + 1;
    },
  };
  function counted() {
    return ++counted.calls;
  }
  counted.calls = 4;
  expect([await (await ship(method))(1), (await ship(counted))()]).toEqual([2, 5]);
});

test("a shared variable in every position", async () => {
  let [a, b] = [1, 2];
  const task = () => {
    ({ a, b = 5 } = { a: b });
    [a, b] = [b, a];
    for (a of [a + 1]) b += `${a}`.length;
    return { a, b };
  };
  expect((await ship(task))()).toEqual({ a: 6, b: 3 });
});

test("any data arrives as a structured clone would, beside functions", async () => {
  const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withSparseArray: true };
  const anything = fc.anything({ ...kinds, withTypedArray: true, withNullPrototype: true, withBoxedValues: true });
  const property = fc.asyncProperty(anything, fc.string(), async (data, key) => {
    const holder = new Map([[data, { [`.${key}`]: [data, () => data] }]]);
    const [[copy, members]] = (await ship(() => holder))();
    const [again, read] = members[`.${key}`];
    expect(structuredClone(copy)).toEqual(structuredClone(data));
    expect(again).toBe(copy);
    expect(read()).toBe(copy);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the documented way to read scopes agrees with the quick one", () => {
  const values = { text: "é", zero: -0, big: 1n, nothing: null, list: [1], mark: Symbol("mark") };
  const { text, zero, big, nothing, list, mark } = values;
  const task = () => [text, zero, big, nothing, list, mark];
  expect(hasInspector()).toBe(true);
  for (const { scopes } of [internalsOf(task, listScopes), internalsOf(task)]) {
    expect({ ...scopes[0] }).toEqual(values);
    expect(scopes[0].list).toBe(list);
  }
});

describe("what cannot travel is named, with the way out", () => {
  test("a socket, through another function", () => {
    const config = { links: [new Socket()] };
    const send = () => config.links;
    const task = () => send();
    expect(refusal(task)).toBe(
      "The function `task` cannot be sent to a worker: it uses `config.links[0]` (through `send`), which is a Socket. " +
        "Create it inside the task, or export it from a module of its own, which each runner then loads for itself.",
    );
  });

  class Account {
    #balance = 0;
    read() {
      return this.#balance;
    }
  }
  class Counter {
    static #count = 0;
    static next = () => Counter.#count++;
  }
  const hidden = Symbol("hidden");
  class Secretive {}
  class Maker {
    make() {
      return ({ [hidden]: option }) => option ?? this;
    }
  }
  test.each([
    [Promise.resolve(), "`value`, which is a Promise. Await it first."],
    [new WeakMap(), "`value`, which is a WeakMap"],
    [new Proxy({}, {}), "`value`, which is a Proxy"],
    [(function* () {})(), "`value`, which is a running generator"],
    [new Map([["timer", new AbortController()]]), "`value.timer`, which is an AbortController"],
    [Math.max.bind(null, 0), "`value`, which is a bound native function. Call it from a function of your own"],
    [new Account(), "`value`, which is an Account, whose private member #balance cannot be copied"],
    [Account.prototype.read, "uses the private member #balance"],
    [Counter, "private static field #count"],
    [Object.assign(new Secretive(), { [hidden]: 1 }), "`value[Symbol(hidden)]`, which is kept under a symbol"],
    [new Maker().make(), "`this` (through `value`), which the engine does not show for this function. Copy"],
  ])("case %#", (value, message) => {
    expect(refusal(() => value)).toContain(message);
  });

  test("a module task in the driver's own script", () => {
    expect(refusal(moduleTask(import.meta.url, "task"))).toContain("the driver's own script");
  });

  test("something that is not a function", () => {
    expect(() => captureFunction("task.js")).toThrow("Invalid `fn`: 'task.js'. Pass a function, or a moduleTask().");
    expect(() => moduleTask(undefined)).toThrow("Invalid `url`");
  });
});

test("the path of a module task may start with ~", () => {
  const [part] = captureFunction(moduleTask("~/model.js")).payload.parts;
  expect(part.module.specifier).toBe(pathToFileURL(join(homedir(), "model.js")).href);
});

test("runners get the flags that load code, and no others", () => {
  const execArgv = [
    "--inspect=9229",
    "--import=tsx",
    "-r",
    "./a.cjs",
    "-e",
    "1",
    "--experimental-strip-types",
    "--test",
  ];
  expect(loaderFlags(execArgv, '--max-old-space-size=9 --require "/my dir/b.cjs" -C dev')).toEqual([
    ...["--require", "/my dir/b.cjs", "-C", "dev", "--import", "tsx"],
    ...["-r", `${process.cwd()}/a.cjs`, "--experimental-strip-types"],
  ]);
});

describe("an arrow function whose `this` cannot travel whole", () => {
  const socket = new Socket();
  class Sweep {
    static steps = 10;
    static inSteps() {
      return (x) => x / this.steps;
    }
    socket = socket;
    scale = 2;
    shift = 1;
    model(x) {
      const { scale, shift: offset } = this;
      return x * scale + offset;
    }
    callsModel = (x) => this.model(x);
    takesApart = (x) => {
      const { scale, missing = 5 } = this;
      return x * scale + missing;
    };
    takesTheRest = () => {
      const { scale, ...rest } = this;
      return [scale, rest];
    };
    static makesInstance() {
      return () => new this.Other().scale;
    }
    static Other = this;
  }

  test.each([
    ["takes it apart", new Sweep().takesApart],
    ["calls a method that takes it apart", new Sweep().callsModel],
    ["reads a static field", Sweep.inSteps()],
  ])("is sent if it %s", async (_, task) => {
    expect((await ship(task))(3)).toBe(task(3));
  });

  test("is refused if it needs the rest", () => {
    expect(refusal(new Sweep().takesTheRest)).toContain("socket");
    expect(refusal(Sweep.makesInstance())).toContain("socket");
  });
});
