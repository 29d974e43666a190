import { mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as v from "valibot";
import { expect, test } from "vitest";
import { createFile, listDirectory, readIfPresent, replaceFile } from "../../src/host/files.js";
import { parseStoredJson } from "../../src/host/stored-json.js";
import { scratchDirectory } from "../support/scratch.js";

const failure = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) });

test("a file is created once, replaced with exactly its mode, and leaves no draft", () => {
  const directory = scratchDirectory();
  const path = join(directory, "file");
  expect([createFile(path, "first", 0o600), createFile(path, "second")]).toEqual([true, false]);
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["first", 0o600]);
  replaceFile(path, "third", 0o777);
  expect([readFileSync(path, "utf8"), statSync(path).mode & 0o777]).toEqual(["third", 0o777]);
  expect(readdirSync(directory)).toEqual(["file"]);
});

test("a write that fails names its file, and leaves no draft", () => {
  const directory = scratchDirectory();
  const path = join(directory, "taken");
  mkdirSync(path);
  expect(() => replaceFile(path, "text")).toThrow(failure("STORAGE_FAILED", `Cannot write ${path}: EISDIR`));
  expect(() => createFile(join(directory, "no/file"), "text")).toThrow(failure("STORAGE_FAILED", "ENOENT"));
  expect(readdirSync(directory)).toEqual(["taken"]);
});

test("what is missing is no error, and what cannot be read is", async () => {
  const directory = scratchDirectory();
  expect(await readIfPresent(join(directory, "no/file"))).toBeUndefined();
  expect(listDirectory(join(directory, "no"))).toEqual([]);
  await expect(readIfPresent(directory)).rejects.toEqual(failure("STORAGE_FAILED", `Cannot read ${directory}`));
});

const FORMAT = {
  version: { field: "format", current: 1 },
  schema: v.object({ n: v.number() }),
  ifDamaged: "Delete it.",
};

test("stored JSON of the current format is read", () => {
  expect(parseStoredJson("a.json", '{ "format": 1, "n": 7 }', FORMAT)).toEqual({ n: 7 });
});

test("a later format is not called damaged, whatever it holds", () => {
  const parse = () => parseStoredJson("a.json", '{ "format": 2, "n": [] }', FORMAT);
  expect(parse).toThrow(failure("VERSION_MISMATCH", "a.json has format 2"));
});

test.each(["", "{", "null", '{ "n": 7 }', '{ "format": "2", "n": 7 }', '{ "format": 1 }'])("%j is damaged", (text) => {
  const message = expect.stringMatching(/^a\.json is damaged: .+ Delete it\.$/);
  const parse = () => parseStoredJson("a.json", text, FORMAT);
  expect(parse).toThrow(expect.objectContaining({ code: "STORAGE_FAILED", message }));
});
