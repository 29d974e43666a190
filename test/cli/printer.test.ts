import { readdirSync } from "node:fs";
import { PassThrough } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { OutputPrinter } from "../../src/cli/run/printer.js";
import { Spool } from "../../src/cli/run/spool.js";
import { scratchDirectory } from "../support/scratch.js";

const OUTPUT_BYTES = 5_000_000;
const outputOf = (index) => String.fromCharCode(250 + index).repeat(OUTPUT_BYTES);

function printerInto(stdout, spoolDirectory = scratchDirectory()) {
  const spy = vi.spyOn(process, "stdout", "get").mockReturnValue(stdout);
  const onFailure = (error) => stdout.destroy(error);
  const printer = new OutputPrinter({ isUnordered: false, spoolDirectory, onFailure });
  spy.mockRestore();
  return printer;
}

test("a slow command holds nothing back, a slow reader does, and every byte comes in order", async () => {
  const stdout = new PassThrough();
  const printer = printerInto(stdout);

  for (const index of [4, 2, 3, 1]) printer.add(index, { stdout: outputOf(index) });
  expect(printer.whenReaderKeepsUp()).toBeUndefined();
  printer.add(0, { stdout: outputOf(0) });
  const caughtUp = printer.whenReaderKeepsUp();
  await new Promise((resolve) => stdout.once("readable", resolve));
  expect(stdout.writableLength).toBeLessThan(OUTPUT_BYTES);

  void caughtUp.then(() => stdout.end());
  const expected = Buffer.from([0, 1, 2, 3, 4].map(outputOf).join(""), "latin1");
  expect((await buffer(stdout)).equals(expected)).toBe(true);
  expect(printer.whenReaderKeepsUp()).toBeUndefined();
});

test("outputs that come in any order are printed in that of the items, also where some never come", async () => {
  const directory = scratchDirectory();
  const arrivals = fc.shuffledSubarray([...Array(30).keys()]);
  const property = fc.asyncProperty(arrivals, async (indices) => {
    const stdout = new PassThrough();
    const printer = printerInto(stdout, directory);
    const lineOf = (index) => (index % 3 === 0 ? "" : `${index}\n`);
    for (const index of indices) {
      printer.add(index, { stdout: lineOf(index) });
      if (index % 2 === 0) await new Promise(setImmediate);
    }
    await printer.finish();
    const sorted = indices.toSorted((a, b) => a - b);
    expect(await text(stdout.end())).toBe(sorted.map(lineOf).join(""));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("a tag starts every line, also one that is cut in two on its way", async () => {
  const stdout = new PassThrough();
  const printer = printerInto(stdout);
  const long = "x".repeat(256 * 1024 - 1);
  printer.add(0, { stdout: `${long}\r\n\n${long}\rlast`, tag: "é 1" });
  void printer.finish().then(() => stdout.end());
  expect((await text(stdout)).replaceAll(long, "X")).toBe("é 1\tX\r\né 1\t\né 1\tX\ré 1\tlast");
});

test("output beyond the spool's memory waits in a file that has no name, and that is used again", () => {
  const directory = scratchDirectory();
  const spool = new Spool(directory);
  expect(spool.put(["", "x".repeat(8 * 2 ** 20 - 128), ""])).toBeInstanceOf(Array);
  for (const texts of [
    ["tag", "first \xff", ""],
    ["", "y".repeat(600_000), "second"],
  ]) {
    const spooled = spool.put(texts);
    expect(spooled).toBe(0);
    expect(spool.read(spooled).map((pieces) => Buffer.concat([...pieces]).toString("latin1"))).toEqual(texts);
    spool.release(spooled);
  }
  expect(readdirSync(directory)).toEqual([]);
});
