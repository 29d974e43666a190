import { closeSync, createReadStream, ftruncateSync, openSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { openRunLine } from "../../../src/cli/run/forms/run-line.js";
import { scratchDirectory } from "../../support/scratch.js";
import { readLine } from "./support.js";

const CSV = { colsep: ",", header: ":" };
const count = (length) => Array.from({ length }, (_, index) => String(index + 1));

function fileWith(text) {
  const path = join(scratchDirectory(), "list");
  writeFileSync(path, text);
  return path;
}

async function valuesOf(input, flags = {}) {
  const { commands } = await readLine(["echo"], flags, input);
  return commands.map((command) => command.slice(1));
}

test.each([
  ["\ufeffé 1\r\n\r\n  two \rthree", {}, [["é 1"], ["two"], ["three"]]],
  [" a\r\nb \0\0c", { null: true }, [[" a\r\nb "], ["c"]]],
  ['"a",b', {}, [['"a",b']]],
  ['\ufeffa,b,,\r\n"x, ""y""", "1\r\n\r\n2" ,,\r\n,,,\r\n\r\n', CSV, [['x, "y"', "1\n\n2"]]],
  ['a\tb\tc\n\t"x\ty"\t\n', { header: ":" }, [["", "x\ty", ""]]],
  ['5" disk,{"a":1}', { colsep: "," }, [['5" disk', '{"a":1}']]],
  ["a  b\nc", { colsep: " +" }, [["a", "b"], ["c"]]],
])("%j with %j", async (input, flags, values) => {
  expect(await valuesOf(input, flags)).toEqual(values);
});

test("any sheet is read back, however it is saved and wherever the pipe cuts it", async () => {
  const cell = fc.array(fc.constantFrom(...'aé😀,;\t"\n ')).map((signs) => signs.join("").trim());
  const sheets = fc.record({
    rows: fc.array(fc.tuple(cell, cell, cell), { minLength: 1 }),
    colsep: fc.constantFrom(",", ";", "\t"),
    newline: fc.constantFrom("\n", "\r\n", "\r"),
    start: fc.constantFrom("", "\ufeff"),
    blankLines: fc.nat(3),
    quotesAll: fc.boolean(),
    chunkBytes: fc.integer({ min: 1, max: 40 }),
  });
  const property = fc.asyncProperty(sheets, async ({ rows, colsep, newline, start, ...how }) => {
    const quote = (text) => (how.quotesAll || /[,;\t"\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const lines = [["a", "b", "c"], ...rows].map((cells) => cells.map(quote).join(colsep));
    const bytes = Buffer.from((start + lines.join("\n") + "\n".repeat(how.blankLines)).replaceAll("\n", newline));
    const chunks: Buffer[] = [];
    for (let at = 0; at < bytes.length; at += how.chunkBytes) chunks.push(bytes.subarray(at, at + how.chunkBytes));
    const { commands } = await readLine(["{a}", "{b}", "{c}"], { colsep, header: ":" }, chunks);
    expect(commands).toEqual(rows.filter((cells) => cells.some(Boolean)));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test.each([
  ["{a}", 'a,b\n"1\n2",3\n4\n', CSV, /Line 4 of \S+ has 1 column, but line 1 has 2/],
  ["{1}", "\n1,2\n3,4,5\n", { colsep: "," }, /Line 3 of \S+ has 3 columns, but line 2 has 2/],
  ["{a}", "a,b,a\n1,2,3\n", CSV, /Line 1 of \S+ names two columns 'a'/],
  ["{Sample Id/.}", "Sample ID,b\n1,2\n", CSV, /\{Sample Id\/\.\} names no column. In line 1 of .* 'Sample ID', 'b'/],
  ["{a}", "a;b\n1;2\n", CSV, /the names are 'a;b'. Check --colsep/],
  ["{a}", 'a,b\n1,2\n3,"4\n5,6\n', CSV, /Line 3 of \S+ has a cell that starts with a quote/],
  ["{a}", 'a,b\n1,"2\n3,"4"\n', CSV, /Line 2 of \S+ has a cell that starts with a quote/],
  ["{}", Buffer.from("a\nb\ncaf\xe9\n", "latin1"), {}, /Line 3 of \S+ is not UTF-8/],
  ["{}", "a|b", { colsep: "|" }, /would split at every character/],
  ["{}", "a b", { colsep: "[[:space:]]" }, /Invalid `colsep`/],
  ["{}", "a", { header: "1" }, /Write `--header :`/],
])("%s with the file %j is refused before any item is given", async (word, text, flags, message) => {
  await expect(openRunLine(["echo", word, "::::", fileWith(text)], flags)).rejects.toThrow(message);
});

test("with a header, braces that belong to other programs stay text", async () => {
  const others = ["{print}", "{ x }", "%{http_code}", "\\p{L}", "${a}"];
  expect((await readLine([...others, "{2020}"], CSV, "a,2020\n1,2")).commands).toEqual([[...others, "2"]]);
});

test("a separator that splits nothing is warned of", async () => {
  expect((await readLine(["echo", "{1}"], { colsep: "," }, "a;b\n")).notices).toContain("Check that --colsep , is");
});

test("lists do not share a name, and paired lists neither slip nor lose values in silence", async () => {
  await expect(readLine("echo ::: a 1 ::: a 2".split(" "), CSV)).rejects.toThrow("two columns are named 'a'");
  const paired = "echo :::: - :::+ 1 2 3".split(" ");
  await expect(readLine(paired, {}, "a\n\nc\n")).rejects.toThrow("Line 2 of stdin is blank");
  expect(await readLine(paired, {}, "a\nb\n\n")).toMatchObject({
    size: 2,
    notices: expect.stringContaining("(stdin has 2, list 2 has 3)"),
  });
});

test.each([
  ["echo", {}, " \n", "stdin"],
  ["echo {a}", CSV, "a,b\r\n,\r\n", "stdin"],
  ["echo ::: a :::", {}, "", "list 2"],
])("%s says that there are no items", async (line, flags, input, place) => {
  const notices = `batchpool: There are no items in ${place}, so there is nothing to run.\n`;
  expect(await readLine(line.split(" "), flags, input)).toEqual({ commands: [], size: 0, notices });
});

test("from a pipe, each item is given as soon as its line has come, and before a later bad line", async () => {
  const pipe = new PassThrough();
  pipe.write('a,b\n"1",2\n');
  const { size, items } = await openRunLine(["echo"], CSV, pipe);
  const reader = items[Symbol.asyncIterator]();
  expect([size, (await reader.next()).value]).toEqual([undefined, { number: 1, values: ["1", "2"] }]);
  pipe.write("3,4\n5\n");
  expect((await reader.next()).value).toEqual({ number: 2, values: ["3", "4"] });
  await expect(reader.next()).rejects.toThrow("Line 4 of stdin");
  expect(pipe.destroyed).toBe(true);
});

test("a file on stdin is counted from where the shell left off", async () => {
  const fd = openSync(fileWith("title\na\nb\n"), "r");
  readSync(fd, Buffer.alloc("title\n".length));
  expect((await openRunLine(["echo"], {}, createReadStream("", { fd }))).size).toBe(2);
});

test("a long list can be gone through again, and an edit to its file changes nothing", async () => {
  const lines = count(3000).map((number) => number.padEnd(100, "x"));
  const path = fileWith(lines.join("\n"));
  const { items } = await openRunLine(["echo", ":::", "a", "b", "::::", path], {});
  writeFileSync(path, "edited");
  const given: string[] = [];
  for await (const { values } of items) given.push(values.join(" "));
  expect(given).toEqual(["a", "b"].flatMap((first) => lines.map((line) => `${first} ${line}`)));
});

test("input beyond the limits is refused without being read to its end", async () => {
  const endless = function* (start, text) {
    yield Buffer.from(start);
    for (;;) yield Buffer.from(text.repeat(30_000));
  };
  const fromPipe = (chunks, flags) => openRunLine(["echo"], flags, Readable.from(chunks));
  await expect(fromPipe(endless("", "x"), {})).rejects.toThrow("Line 1 of stdin has more than 1000000 characters");
  await expect(fromPipe(endless('"', "xxxx\n"), CSV)).rejects.toThrow("Line 1 of stdin has a cell that starts");

  const thousand = [":::", ...count(1000)];
  expect((await openRunLine(["echo", ...thousand, ...thousand, ":::", ...count(10)], {})).size).toBe(10_000_000);
  await expect(openRunLine(["echo", ...thousand, ...thousand, ...thousand], {})).rejects.toThrow("at most 10000000");

  const sparse = fileWith("");
  const fd = openSync(sparse, "w");
  ftruncateSync(fd, 2 ** 30 + 1);
  closeSync(fd);
  await expect(openRunLine(["echo", "::::", sparse], {})).rejects.toThrow("A list may have at most");
});
