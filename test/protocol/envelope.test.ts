import { deepStrictEqual } from "node:assert";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seal, unseal } from "../../src/protocol/envelope.js";
import { encodeValue } from "../../src/protocol/values/codec.js";
import { frameReader, toFrame } from "../../src/worker/pipe.js";

const scalar = fc.oneof(fc.integer(), fc.double(), fc.string({ unit: "binary" }), fc.boolean(), fc.constant(null));
const awkward = fc.constantFrom(undefined, NaN, -Infinity, -0, "\ud800", 1n, "x".repeat(300));
const value = fc
  .oneof({ weight: 12, arbitrary: scalar }, { weight: 1, arbitrary: awkward })
  .map((plain) => encodeValue(plain, "value"));
const message = fc.oneof(
  fc
    .array(fc.oneof(value, fc.array(value, { maxLength: 3 })), { maxLength: 4 })
    .map((items) => ({ type: "run", items })),
  fc.array(value, { maxLength: 4 }).map((outcomes) => ({ type: "done", outcomes })),
);
const messages = fc.array(message, { minLength: 1, maxLength: 2 });

test("values arrive the same, as text or not", () => {
  const forms = new Set();
  fc.assert(
    fc.property(messages, (sent) => {
      const sealed = seal(sent);
      forms.add(typeof sealed);
      deepStrictEqual(unseal(Buffer.from(sealed)), sent);
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect([...forms].sort()).toEqual(["object", "string"]);
});

test("a message that may hold an infinity outside its lists keeps it", () => {
  const sent = [{ type: "deadline", leftMs: Infinity }];
  expect(unseal(Buffer.from(seal(sent)))).toEqual(sent);
});

test("a pipe's frames survive being cut anywhere", () => {
  fc.assert(
    fc.property(
      fc.array(messages, { maxLength: 4 }),
      fc.infiniteStream(fc.integer({ min: 1, max: 99 })),
      (lists, cuts) => {
        const received = [];
        const read = frameReader((one) => received.push(one));
        const bytes = Buffer.concat(lists.map((list) => Buffer.from(toFrame(list))));
        for (let at = 0; at < bytes.length;) read(bytes.subarray(at, (at += cuts.next().value)));
        deepStrictEqual(received, lists.flat());
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});
