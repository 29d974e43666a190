import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeMessages, decodeMessages } from "../../src/protocol/envelope.js";
import { SOCKET_SHORTHAND } from "../../src/protocol/row-codec.js";
import { encodeValue } from "../../src/values/codec.js";
import { frameReader, toFrame } from "../../src/protocol/pipe/frames.js";
import { ANSWER_SHORTHAND, ORDER_SHORTHAND } from "../../src/protocol/pipe/messages.js";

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
const orders = listOf(message("run", { group: fc.nat(), items, deadline: ms }), message("rest", {}));
const answers = listOf(message("done", { outcomes, busyMs: ms }), message("storing", { file: fc.constant("\n") }));

test("messages arrive the same, as rows, as other text or as bytes", () => {
  const forms = new Set();
  fc.assert(
    fc.property(onSocket, (sent) => {
      const sealed = encodeMessages(sent, SOCKET_SHORTHAND);
      forms.add(typeof sealed === "string" ? sealed.slice(0, 3) : "bytes");
      deepStrictEqual(decodeMessages(Buffer.from(sealed), SOCKET_SHORTHAND), sent);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect([...forms].sort()).toEqual(["[[0", "[[1", '[{"', "bytes"]);
});

test("a message that may hold an infinity outside its lists keeps it", () => {
  const sent = [{ type: "deadline", leftMs: Infinity }];
  expect(decodeMessages(Buffer.from(encodeMessages(sent, SOCKET_SHORTHAND)), SOCKET_SHORTHAND)).toEqual(sent);
});

test.for([
  ["orders", orders, ORDER_SHORTHAND],
  ["answers", answers, ANSWER_SHORTHAND],
])("a pipe's %s survive being cut anywhere, and read through one buffer", ([, messages, shorthand]) => {
  fc.assert(
    fc.property(
      fc.array(messages, { maxLength: 4 }),
      fc.infiniteStream(fc.integer({ min: 1, max: 99 })),
      (lists, cuts) => {
        const received = [];
        const read = frameReader((one) => received.push(one), shorthand);
        const bytes = Buffer.concat(lists.map((list) => Buffer.from(toFrame(list, shorthand))));
        const buffer = Buffer.alloc(99);
        for (let at = 0; at < bytes.length;) read(buffer, bytes.copy(buffer, 0, at, (at += cuts.next().value)));
        deepStrictEqual(received, lists.flat());
      },
    ),
    { seed: 1, numRuns: 1000 },
  );
});
