import fc from "fast-check";
import { readdirSync, truncateSync } from "node:fs";
import { Socket } from "node:net";
import { runInNewContext } from "node:vm";
import { describe, expect, test } from "vitest";
import { BatchpoolError } from "../../src/common/errors.js";
import { pack, unpack, unpackWhole } from "../../src/protocol/pack.js";
import { appendToJournal, RunnerJournal } from "../../src/protocol/pipe/journal.js";
import { decodeInline, decodeParts, encodeValue } from "../../src/values/codec.js";
import { encodeFailure, rebuildThrown } from "../../src/values/failure.js";
import { DirectoryStore } from "../../src/values/store.js";
import { isStored } from "../../src/values/types.js";
import { scratchDirectory } from "../support/scratch.js";
import { deepStrictEqual } from "node:assert";

const travel = (value) => decodeInline(unpack(pack(encodeValue(value, "value"))));
const travelThrown = (thrown) => rebuildThrown(decodeInline(encodeFailure(thrown).error));

const anything = fc.anything({
  withBigInt: true,
  withBoxedValues: true,
  withMap: true,
  withSet: true,
  withSparseArray: true,
  withTypedArray: true,
  withNullPrototype: true,
  stringUnit: fc.integer({ min: 0, max: 0xffff }).map((code) => String.fromCharCode(code)),
  maxDepth: 3,
  maxKeys: 5,
});

describe("values", () => {
  test("arrive equal", () => {
    fc.assert(
      fc.property(anything, (value) => deepStrictEqual(travel(value), value)),
      { seed: 1, numRuns: 3000 },
    );
  });

  test.each([
    ["-0", -0],
    ["-0 inside", [{ a: -0 }]],
    ["NaN and infinities", [NaN, Infinity, -Infinity]],
    ["a large whole number", 2 ** 53 + 2],
    ["a lone surrogate", "\ud800"],
    ["undefined inside", { a: undefined }],
    ["a __proto__ key", JSON.parse('{"__proto__": {"a": 1}}')],
    ["a __proto__ key beside a BigInt", Object.assign(JSON.parse('{"__proto__": 1}'), { b: 1n })],
    ["an array's extra property", Object.assign([1], { extra: 2 })],
    ["a hole hidden by an extra property", Object.assign(new Array(1), { extra: 2 })],
    ["dates and patterns", [new Date(5), /a/gi]],
    ["a Buffer", Buffer.from("abc")],
    ["a DataView", new DataView(Uint8Array.of(1, 2, 3).buffer, 1)],
    ["an ArrayBuffer", Uint8Array.of(1, 2).buffer],
    ["a typed array's properties", Object.assign(new Float64Array(600), { shape: [20, 30], "a 'b'\n\\": "0" })],
    ["a Buffer's properties", Object.assign(Buffer.from("abc"), { name: "name" })],
    ["a long array's properties", Object.assign(new Array(600).fill(1), { unit: Object.create(null) })],
    ["a Map's properties", Object.assign(new Map([[{ a: 1 }, [2]]]), { total: 3 })],
    ["a Set's properties", Object.assign(new Set([{ a: 1 }]), { label: { text: "x" } })],
    ["a Date's properties", Object.assign(new Date(5), { zone: "UTC" })],
    ["a boxed string's properties", Object.assign(Object("ab"), { language: "en" })],
    ["where a pattern has got to", Object.assign(/a/g, { lastIndex: 3 })],
    ["a match with its groups", /(?<word>a)/.exec("ba")],
    ["an error's name and fields", [Object.assign(new TypeError("x"), { name: "Diverged", step: { n: 7 } })]],
  ])("keep %s", (_, value) => {
    deepStrictEqual(travel(value), value);
  });

  test("keep hidden properties hidden, and keys in their order", () => {
    const counts = Object.assign(Object.create(null), { b: {}, constructor: 1, ["__proto__"]: {}, a: 2 });
    const copy = travel(Object.defineProperty(counts, "id", { value: 7 }));
    expect(Object.keys(copy)).toEqual(["b", "constructor", "__proto__", "a"]);
    expect([copy.id, copy.toString]).toEqual([7, undefined]);
  });

  test.each([
    ["objects", (inner) => ({ inner }), (outer) => outer.inner],
    ["arrays", (inner) => [inner], (outer) => outer[0]],
    ["maps", (inner) => new Map([[1, inner]]), (outer) => outer.get(1)],
    ["causes", (cause) => new Error("", { cause }), (outer) => outer.cause],
    ["links both ways", (inner) => (Object(inner).outer = { inner }), (outer) => outer.inner],
  ])("may be %s nested to any depth", (_, wrap, unwrap) => {
    for (const depth of [199, 203, 2500, 5000]) {
      let value = "core";
      for (let level = 0; level < depth; level++) value = wrap(value);
      for (let copy of [travel(value), travelThrown(value)]) {
        for (let level = 0; level < depth; level++) copy = unwrap(copy);
        expect(copy).toBe("core");
      }
    }
  });

  test("are refused if their getters make objects without end", () => {
    const endless = () => ({
      get left() {
        return endless();
      },
      get right() {
        return endless();
      },
    });
    expect(() => travel(endless())).toThrow(/its getters keep making new objects/);
    expect(travelThrown(endless()).left.right).toBeDefined();
  });

  test("that a checkpoint holds in the flat form stay readable", () => {
    const stored =
      "Af8PbyIEcm9vdFwCCAAAAAAAAADwPyIKcHJvcGVydGllc0EBQQReASIEdW5pdDs6AFQkAAQkAAEiB2VudHJpZXNBAUECXgRBAiIBbW97ACQAAi" +
      "QAAiQAASIQd2l0aG91dFByb3RvdHlwZUEBXggkAAEiBmVycm9yc0EAJAAAIgZsb3NzZXNBACQAAHsG";
    const value = Object.assign(Float64Array.of(1), { unit: new Map([["m", Object.create(null)]]) });
    deepStrictEqual(decodeInline(Buffer.from(stored, "base64")), value);
  });

  test("are not replaced by what their toJSON gives", () => {
    class Row extends Array {
      toJSON() {
        return "row";
      }
    }
    const hidden = Object.defineProperty({ a: 1 }, "toJSON", { value: () => "hidden" });
    expect([Row.of(1, 2), hidden].map(travel)).toStrictEqual([[1, 2], { a: 1 }]);
  });

  test("keep cycles and shared references", () => {
    const shared = {};
    const cycle = { pair: [shared, shared] };
    Object.assign(cycle, { self: cycle });
    const copy = travel(cycle);
    expect(copy.self).toBe(copy);
    expect(copy.pair[0]).toBe(copy.pair[1]);
  });

  test("keep views of one buffer together, and send a lone view without the rest of its buffer", () => {
    const buffer = new ArrayBuffer(4096);
    const [bytes, words] = travel([new Uint8Array(buffer), new Uint32Array(buffer, 8, 2)]);
    words[0] = 0xffffffff;
    expect(bytes[8]).toBe(255);
    expect(travel(new Float64Array(buffer, 8, 2)).buffer.byteLength).toBe(16);
    expect(travel(Buffer.from("pooled")).buffer.byteLength).toBe(6);
  });

  class Secretive {
    #secret = 1;
    reveal() {
      return this.#secret;
    }
  }

  test.each([
    ["value.a[1].f", { a: [0, { f() {} }] }],
    ['value["a b"]', { "a b": Symbol("s") }],
    ["value.values()[0]", new Map([[1, Promise.resolve()]])],
    ["value", new URL("file:///a")],
    ["value.cause", new Error("", { cause: new URL("file:///a") })],
    ["value.source", Object.assign([1], { source: new URL("file:///a") })],
    ["value", new URLSearchParams("a=1")],
    ["value", new WeakMap()],
    ["value", new SharedArrayBuffer(1)],
    ["value", new Secretive()],
    ["value", new AbortController().signal],
    ["value", (function* () {})()],
    ["value.socket", { socket: new Socket() }],
    ["value", new WeakRef({})],
    ["value", Object(Symbol())],
  ])("are refused, naming %s, when they would not arrive whole (%#)", (path, value) => {
    expect(() => encodeValue(value, "value")).toThrow(expect.objectContaining({ code: "NOT_SERIALIZABLE", path }));
  });

  test("are refused above the limit before anything is written", () => {
    const store = new DirectoryStore(scratchDirectory());
    const half = new Uint8Array(2 ** 30 + 4096);
    expect(() => encodeValue([half, half.subarray(1)], "value", store)).toThrow(/is 2 GiB, and the limit .* 2 GiB/);
    expect(readdirSync(store.directory)).toEqual([]);
  });
});

describe("what a value loses", () => {
  function lossesOf(value) {
    const [atSender, atReceiver] = [[], []];
    const encoded = encodeValue(value, "value", undefined, ({ text }) => atSender.push(text));
    decodeInline(encoded, ({ text }) => atReceiver.push(text));
    expect(atReceiver).toEqual(atSender);
    return atSender;
  }

  class Stats {
    [Symbol("cache")] = 1;
    get mean() {
      return 1;
    }
  }
  class Weighted extends Stats {}
  class Counter extends Map {
    add() {}
  }
  class Signal extends Float64Array {
    peak() {}
  }
  class Retryable extends Error {
    retry() {}
  }

  test.each([
    [/instance of Stats .*\(mean\).*keepClasses/, { deep: [new Stats(), new Stats()] }],
    [/instance of Weighted .*\(mean\)/, new Map([[1, new Weighted()]])],
    [/instance of Counter .*\(add\)/, new Counter()],
    [/instance of Signal .*\(peak\)/, new Signal(2)],
    [/instance of Retryable .*\(retry\)/, new Retryable()],
    [/instance of Stats/, Object.assign(new Array(600).fill(0), { stats: new Stats() })],
    [/prototype of its own .*\(tolerance\)/, Object.create({ tolerance: 1 })],
    [/getter or setter `total`/, Object.defineProperty({}, "total", { get: () => 1, enumerable: true })],
    [/\[Symbol\(unit\)\] is left out/, Object.assign([1], { [Symbol("unit")]: "m" })],
    [/`value.format` is left out, because it is a function/, Object.assign(new Date(), { format() {} })],
    [/Proxy/, new Proxy({}, { get: () => 0 })],
    [/SharedArrayBuffer/, { counts: new Int32Array(new SharedArrayBuffer(8)) }],
  ])("is told once: %s", (text, value) => {
    expect(lossesOf(value)).toEqual([expect.stringMatching(text)]);
  });

  test("is nothing for plain data, from any context, and for instances that are only data", () => {
    class Point {
      x = 1;
    }
    class Rows extends Array {}
    class Diverged extends Error {}
    const foreign = runInNewContext("[{ a: [1] }, new Map(), new Date(), new Float32Array(2), new TypeError()]");
    const ours = new BatchpoolError("TIMEOUT", "late");
    expect(lossesOf([new Point(), new Rows(), new Diverged(), ours, Buffer.alloc(1), foreign, /a/])).toEqual([]);
  });
});

describe("large values", () => {
  const large = {
    text: "x".repeat(300_000),
    numbers: new Float64Array(100_000).fill(0.5),
    bytes: Buffer.alloc(400_000, 7),
  };

  test("travel as one file", async () => {
    const store = new DirectoryStore(scratchDirectory());
    const stored = encodeValue(large, "value", store);
    expect(isStored(stored)).toBe(true);
    deepStrictEqual(decodeParts(store.readSync(stored)), large);
    deepStrictEqual(decodeParts(await store.read(stored)), large);
  });

  test("are never delivered truncated", async () => {
    const store = new DirectoryStore(scratchDirectory());
    const stored = encodeValue(large, "value", store);
    truncateSync(store.pathOf(stored.file), 1_400_000);
    expect(() => store.readSync(stored)).toThrow(/the file ends early/);
    await expect(store.read(stored)).rejects.toMatchObject({ code: "STORAGE_FAILED" });
  });
});

describe("errors", () => {
  test("keep their class, name, stack, cause and fields", () => {
    const error = Object.assign(new RangeError("too far", { cause: new TypeError("inner") }), {
      name: "Diverged",
      step: 7n,
    });
    const copy = travelThrown(error);
    expect(copy).toBeInstanceOf(RangeError);
    expect(copy).toMatchObject({ name: "Diverged", message: "too far", stack: error.stack, step: 7n });
    expect(copy.cause).toBeInstanceOf(TypeError);
    expect(copy.cause.stack).toBe(error.cause.stack);
  });

  test("keep the errors that they gather, and ours stay ours", () => {
    const copy = travelThrown(new AggregateError([new BatchpoolError("TIMEOUT", "late")], "all failed"));
    expect(copy.errors[0]).toBeInstanceOf(BatchpoolError);
    expect(copy.errors[0].code).toBe("TIMEOUT");
  });

  test("arrive even with a field that cannot travel, or a cause that is a cycle", () => {
    const error = Object.assign(new Error("odd"), { retry() {}, state: new Proxy({}, {}) });
    error.cause = error;
    const copy = travelThrown(error);
    expect(copy).toMatchObject({ message: "odd", retry: "[Function: retry]" });
    expect(copy.cause).toBe(copy);
  });

  test("keep the fields that are hidden or behind getters, even if another getter throws", () => {
    class Invalid extends Error {
      #issues = [{ path: ["a"] }];
      get issues() {
        return this.#issues;
      }
      get broken() {
        throw new RangeError();
      }
    }
    const copy = travelThrown(Object.defineProperty(new Invalid("bad"), "response", { value: { status: 404 } }));
    expect([copy.issues, copy.response]).toEqual([[{ path: ["a"] }], { status: 404 }]);
    expect(copy.broken).toBe("[its getter threw RangeError]");
    expect(Object.keys(copy)).toEqual([]);
  });

  test("that refer to one another are each sent once", () => {
    const errors = [];
    while (errors.length < 200) errors.push(Object.assign(new AggregateError(errors), { context: { all: errors } }));
    const copy = travelThrown(errors.at(-1));
    expect(copy.errors[198].errors[0]).toBe(copy.errors[0]);
    expect(copy.context.all[199]).toBe(copy);
  });

  test.each([undefined, null, "text", { code: 3 }])("need not be errors: %j", (thrown) => {
    expect(travelThrown(thrown)).toEqual(thrown);
  });
});

test("a journal that is cut anywhere gives exactly its whole outcomes", () => {
  const outcome = anything.map((value) => encodeValue(value, "value"));
  fc.assert(
    fc.property(
      fc.array(
        fc.oneof(
          outcome,
          outcome.map((error) => ({ error })),
        ),
      ),
      fc.nat(),
      (outcomes, anywhere) => {
        const records = outcomes.map((each) => Buffer.from(pack(each)));
        const cut = anywhere % (Buffer.concat(records).length + 1);
        let end = 0;
        const whole = records.filter((record) => (end += record.length) <= cut);
        deepStrictEqual(unpackWhole(Buffer.concat(records).subarray(0, cut)), whole.map(unpack));
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});

test("a journal gives back the outcomes that were appended to it", () => {
  const journal = new RunnerJournal([scratchDirectory()]);
  const values = [1.5, { a: "é😀\ud800" }, "€".repeat(1022), "€".repeat(1023), "", null, 2n];
  for (const value of values) appendToJournal(journal.descriptor, encodeValue(value, "value"));
  expect(journal.read().map((outcome) => decodeInline(outcome))).toEqual(values);
  journal.close();
});
