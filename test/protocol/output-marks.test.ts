import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeMark, MarkReader, markPrefix } from "../../src/protocol/pipe/output-marks.js";

const PREFIX = markPrefix("key-of-marks");

test("marks come out of any output, however the pipe cuts it, and no byte of the output is lost", () => {
  const nearMiss = fc.nat(PREFIX.length - 1).map((length) => [...PREFIX.subarray(0, length)]);
  const bytes = fc.oneof(fc.array(fc.nat(255)), nearMiss);
  const part = fc.oneof(
    bytes,
    fc.integer({ min: -3, max: 2 ** 31 - 1 }).map((owner) => ({ owner })),
  );
  const property = fc.property(fc.array(part), fc.array(fc.integer({ min: 1, max: 40 })), (parts, lengths) => {
    let rest = Buffer.concat(
      parts.map((each) => ("owner" in each ? encodeMark(PREFIX, each.owner) : Buffer.from(each))),
    );
    const reader = new MarkReader(PREFIX);
    const read = [];
    for (const length of [...lengths, rest.length]) {
      read.push(...reader.split(rest.subarray(0, length)));
      rest = rest.subarray(length);
    }
    read.push(reader.release() ?? Buffer.alloc(0));
    expect(read.flatMap((each) => (typeof each === "number" ? { owner: each } : [...each]))).toEqual(parts.flat());
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});

test("text is never held back", () => {
  expect(new MarkReader(PREFIX).split(Buffer.from("50% key-of"))).toEqual([Buffer.from("50% key-of")]);
});
