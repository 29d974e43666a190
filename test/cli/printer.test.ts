import { readdirSync } from "node:fs";
import { PassThrough } from "node:stream";
import { buffer } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { OutputPrinter } from "../../src/cli/run/printer.js";
import { Spool } from "../../src/cli/run/spool.js";
import { scratchDirectory } from "../support/scratch.js";

const OUTPUT_BYTES = 10_000_000;
const outputOf = (index) => String.fromCharCode(250 + index).repeat(OUTPUT_BYTES);

test("a slow command pauses nothing, a slow reader does, and every byte comes in order", async () => {
  const stdout = new PassThrough();
  const spy = vi.spyOn(process, "stdout", "get").mockReturnValue(stdout);
  const pauses = [];
  const printer = new OutputPrinter({
    isUnordered: false,
    spoolDirectory: scratchDirectory(),
    setPaused: (isPaused) => pauses.push(isPaused),
    onFailure: (error) => pauses.push(error),
  });
  spy.mockRestore();

  for (const index of [4, 2, 3, 1]) printer.add(index, { stdout: outputOf(index), stderr: "" });
  expect(pauses).toEqual([]);
  printer.add(0, { stdout: outputOf(0), stderr: "" });
  expect(pauses).toEqual([true]);
  expect(stdout.writableLength).toBeLessThanOrEqual(OUTPUT_BYTES);

  void printer.whenPrinted().then(() => stdout.end());
  const expected = Buffer.from([0, 1, 2, 3, 4].map(outputOf).join(""), "latin1");
  expect((await buffer(stdout)).equals(expected)).toBe(true);
  expect(pauses).toEqual([true, false]);
});

test("output beyond the spool's memory waits in a file that has no name, and that is used again", () => {
  const directory = scratchDirectory();
  const spool = new Spool(directory);
  expect(spool.put("x".repeat(32 * 2 ** 20))).toBeInstanceOf(Buffer);
  for (const text of ["first \xff", "second"]) {
    const spooled = spool.put(text);
    expect(spooled).toEqual({ start: 0, length: text.length });
    expect(Buffer.concat([...spool.take(spooled)]).toString("latin1")).toBe(text);
  }
  expect(readdirSync(directory)).toEqual([]);
});
