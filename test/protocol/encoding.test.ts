import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeMessages, decodeMessages } from "../../src/protocol/encoding.js";
import { pack } from "../../src/protocol/pack.js";
import { encodeValue } from "../../src/values/codec.js";
import { frameReader, toFrame } from "../../src/protocol/pipe/frames.js";

const scalar = fc.oneof(fc.integer(), fc.double(), fc.string({ unit: "binary" }), fc.boolean(), fc.constant(null));
const awkward = fc.constantFrom(undefined, NaN, -Infinity, -0, "\ud800", 1n, "x".repeat(300));
const value = fc
  .oneof({ weight: 12, arbitrary: scalar }, { weight: 1, arbitrary: awkward })
  .map((plain) => encodeValue(plain, "value"));
const items = fc.array(fc.oneof(value, fc.array(value, { maxLength: 3 })), { maxLength: 4 });
const outcomes = fc.array(value, { maxLength: 4 });
const ms = fc.nat().map((microseconds) => microseconds / 1000);
const seldom = (rare, usual) => fc.constantFrom(rare, usual, usual, usual);
const message = (type, fields, optional = {}) =>
  fc.record(
    { type: fc.constant(type), ...fields, ...optional },
    { requiredKeys: ["type", ...Object.keys(fields)], noNullPrototype: true },
  );
const listOf = (...kinds) => fc.array(fc.oneof(...kinds), { minLength: 1, maxLength: 2 });

const onSocket = listOf(
  message("run", {
    ...{ batch: fc.nat(), slot: fc.nat(), client: fc.nat(), group: fc.nat(), items, budgetMs: ms },
    ...{ shared: seldom([1], []), files: seldom([{ file: "f", sizes: [1] }], []), needsNewRunner: seldom(true, false) },
  }),
  message(
    "report",
    { batch: fc.nat(), from: fc.nat(), outcomes },
    { busyMs: ms, returnFrom: fc.nat(), crash: fc.constant({ cause: "outOfMemory" }), isStalled: fc.constant(true) },
  ),
  message("report", { batch: fc.nat(), from: fc.nat(), outcomes, busyMs: ms, returnFrom: fc.nat() }),
  message("submit", { group: fc.nat(), firstIndex: fc.nat(), items }),
);
const toRunner = listOf(message("run", { group: fc.nat(), items, deadline: ms }), message("rest", {}));
const fromRunner = listOf(message("done", { outcomes, busyMs: ms }), message("storing", { file: fc.constant("\n") }));

test("messages arrive the same, as JSON or as MessagePack", () => {
  const forms = new Set();
  fc.assert(
    fc.property(onSocket, (sent) => {
      const encoded = encodeMessages(sent);
      forms.add(encoded.toString().startsWith("[") ? "JSON" : "MessagePack");
      deepStrictEqual(decodeMessages(Buffer.from(encoded)), sent);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect([...forms].sort()).toEqual(["JSON", "MessagePack"]);
});

test.for([Infinity, NaN, Buffer.of(1), new Date(0), [undefined], { nested: [-Infinity] }])(
  "a field that JSON would change arrives as it was: %o",
  (field) => {
    const sent = [{ type: "report", field }];
    deepStrictEqual(decodeMessages(Buffer.from(encodeMessages(sent))), sent);
  },
);

const text = fc.oneof(fc.string({ unit: "binary", maxLength: 10 }), fc.constantFrom("", "\n", "\ud800", "\ufeff"));
const records = fc.array(
  fc.record({ id: fc.nat(), text }).map((record) => encodeValue({ ...record }, "record")),
  { minLength: 30, maxLength: 100, size: "max" },
);

test.for(["items", "outcomes"])("a long list of records arrives the same as `%s`, whatever else it holds", (field) => {
  const others = fc.array(fc.oneof(value, fc.constantFrom("", "a\nb", { error: "1" })), { maxLength: 1 });
  fc.assert(
    fc.property(others, records, others, (before, middle, after) => {
      const list = [...before, ...middle, ...after];
      const sent = [{ type: "rest" }, { type: "run", [field]: list, bytes: Buffer.from("a\nb") }];
      deepStrictEqual(decodeMessages(Buffer.from(encodeMessages(sent))), sent);
      expect(sent[1][field]).toBe(list);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test("a long list of records travels as one block of lines", () => {
  const items = Array.from({ length: 100 }, (_, id) => encodeValue({ id }, "record"));
  expect(Buffer.from(encodeMessages([{ type: "run", items }])).includes(items.join("\n"))).toBe(true);
});

test("a list of long texts is not joined", () => {
  const items = Array.from({ length: 100 }, () => encodeValue("x".repeat(1000), "text"));
  expect(Buffer.from(encodeMessages([{ type: "run", items }])).includes(items.join("\n"))).toBe(false);
});

test.for([[null], [[null, 1, "text"]], [{ items: Buffer.of(1) }]])(
  "what is no list of messages is left for the receiver to refuse: %o",
  ([sent]) => deepStrictEqual(decodeMessages(pack(sent)), sent),
);

test.for([
  ["to", toRunner],
  ["from", fromRunner],
])("messages %s a runner survive being cut anywhere", ([, messages]) => {
  const cutLengths = fc.infiniteStream(fc.integer({ min: 1, max: 99 }));
  fc.assert(
    fc.property(fc.array(messages, { maxLength: 4 }), cutLengths, (lists, cuts) => {
      const received = [];
      const read = frameReader((one) => received.push(one));
      let bytes = Buffer.concat(lists.map(toFrame));
      while (bytes.length > 0) {
        const length = cuts.next().value;
        read(bytes.subarray(0, length));
        bytes = bytes.subarray(length);
      }
      deepStrictEqual(received, lists.flat());
    }),
    { seed: 1, numRuns: 1000 },
  );
});
