import {
  closeSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { Checkpoint } from "../../../src/client/checkpoint/checkpoint.js";
import { encodeRecord, FIRST_LINE, RecordReader } from "../../../src/client/checkpoint/format.js";
import { lock } from "../../../src/client/checkpoint/lock.js";
import { scratchDirectory } from "../../support/scratch.js";

const FINGERPRINT = { code: "a", captured: "b", args: "c", modules: {} };
const RECORDS = Object.entries({ one: "1", two: undefined, three: Buffer.from([1, 2]), four: NaN });

const open = (path, onFailure = expect.unreachable) => Checkpoint.open({ path, reuse: false }, FINGERPRINT, onFailure);
const scratchFile = () => join(scratchDirectory(), "sweep.ckpt");

function filled() {
  const path = scratchFile();
  const checkpoint = open(path);
  for (const [key, value] of RECORDS) checkpoint.record(key, value);
  checkpoint.close();
  return { path, bytes: readFileSync(path) };
}

function contents(path) {
  const checkpoint = open(path);
  const found = RECORDS.flatMap(([key]) => [checkpoint.take(key) ?? []].flat().map(({ encoded }) => [key, encoded]));
  checkpoint.close();
  return found;
}

function keysIn(path, bytes) {
  writeFileSync(path, bytes);
  const [descriptor, keys] = [openSync(path), []];
  try {
    new RecordReader(path, descriptor, bytes.length).scan((key) => key && keys.push(key));
    return keys;
  } finally {
    closeSync(descriptor);
  }
}

test("a file that is cut off anywhere keeps its whole records, and can be added to", () => {
  const { path, bytes } = filled();
  const sizes = RECORDS.map(([key, value]) => encodeRecord(key, value).length);
  const ends = sizes.map((_, index) => bytes.length - sizes.slice(index + 1).reduce((a, b) => a + b, 0));
  for (let length = 0; length <= bytes.length; length++) {
    const whole = RECORDS.filter((_, index) => ends[index] <= length);
    expect(keysIn(path, bytes.subarray(0, length))).toEqual(whole.map(([key]) => key));
    if (![5, 40, ends[0] + 3, bytes.length - 1].includes(length)) continue;
    const checkpoint = open(path);
    for (const [key, value] of RECORDS.slice(whole.length)) checkpoint.record(key, value);
    checkpoint.close();
    expect(readFileSync(path)).toEqual(bytes);
  }
  writeFileSync(path, Buffer.concat([bytes, Buffer.alloc(5000)]));
  expect(contents(path)).toEqual(RECORDS);
});

test.each([
  ["cut off", (bytes) => bytes.subarray(0, -3)],
  ["followed by zeros", (bytes) => Buffer.concat([bytes.subarray(0, -100), Buffer.alloc(4096)])],
])("a file of several megabytes whose last record is %s is read at the first try", (_, tear) => {
  const path = scratchFile();
  const value = JSON.stringify("y".repeat(500));
  const keys = Array.from({ length: 5000 }, (_, index) => String(index));
  const first = open(path);
  for (const key of keys) first.record(key, value);
  first.close();
  writeFileSync(path, tear(readFileSync(path)));
  const second = open(path);
  expect(keys.filter((key) => second.take(key)?.encoded !== value)).toEqual(["4999"]);
  second.close();
});

function notices() {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.join("");
}

test.each([
  ["deleted", (path) => rmSync(path)],
  ["moved", (path) => renameSync(path, `${path}.old`)],
  ["deleted with its directory", (path) => rmSync(join(path, ".."), { recursive: true })],
])("a file that is %s in use is written again, whole", (_, remove) => {
  const said = notices();
  const { path } = filled();
  const checkpoint = open(path);
  remove(path);
  checkpoint.record("five", 5);
  expect(checkpoint.take("one")).toEqual({ encoded: "1" });
  checkpoint.close();
  expect(said()).toContain("was deleted or moved during the run");
  expect(keysIn(path, readFileSync(path))).toEqual(["one", "two", "three", "four", "five"]);
});

test("a deleted file comes back while no result arrives", async () => {
  notices();
  const { path, bytes } = filled();
  const checkpoint = open(path);
  onTestFinished(checkpoint.close);
  rmSync(path);
  await vi.waitFor(() => expect(readFileSync(path)).toEqual(bytes), 10_000);
});

test.each([
  ["replaced", (path) => rmSync(path), ["one", "two", "three", "four", "five"]],
  ["overwritten", () => {}, ["five"]],
])("a file that is %s in use is left alone, and the results go beside it", (word, prepare, keys) => {
  const said = notices();
  const { path, bytes } = filled();
  const checkpoint = open(path);
  const other = Buffer.alloc(bytes.length, "x");
  prepare(path);
  writeFileSync(path, other);
  checkpoint.record("five", 5);
  checkpoint.close();
  expect(readFileSync(path)).toEqual(other);
  expect(said()).toMatch(RegExp(`was ${word}.*sweep.ckpt.recovered-1`));
  expect(keysIn(path, readFileSync(`${path}.recovered-1`))).toEqual(keys);
});

test("no result is taken from a file that has been written over", () => {
  notices();
  const { path } = filled();
  const checkpoint = open(path);
  onTestFinished(checkpoint.close);
  writeFileSync(path, "");
  checkpoint.checkRecords();
  expect(checkpoint.take("one")).toBeUndefined();
});

test("a fingerprint of a later version is refused", () => {
  const path = scratchFile();
  writeFileSync(path, Buffer.concat([FIRST_LINE, encodeRecord("", '{"version":3}')]));
  expect(() => open(path)).toThrow(expect.objectContaining({ code: "VERSION_MISMATCH" }));
});

test("any changed byte is an error that leaves the file as it was", () => {
  const { path, bytes } = filled();
  const damage = expect.objectContaining({ code: "CHECKPOINT_DAMAGED" });
  let damaged;
  for (let at = 0; at < bytes.length; at++) {
    damaged = Buffer.from(bytes);
    damaged[at] ^= 0x40;
    expect(() => keysIn(path, damaged)).toThrow(damage);
  }
  expect(() => open(path)).toThrow(damage);
  expect(readFileSync(path)).toEqual(damaged);
  expect(readdirSync(join(path, ".."))).toEqual(["sweep.ckpt"]);
});

test.each([
  ["x,y\n1,2\n", "CHECKPOINT_DAMAGED", "is not a checkpoint"],
  ["batchpool checkpoint 1\r\n", "CHECKPOINT_DAMAGED", "took it for text"],
  ["batchpool checkpoint 12\n...", "VERSION_MISMATCH", "has format 12"],
])("%j is refused and left alone", (text, code, words) => {
  const path = scratchFile();
  writeFileSync(path, text);
  expect(() => open(path)).toThrow(expect.objectContaining({ code, message: expect.stringContaining(words) }));
  expect(readFileSync(path, "utf8")).toBe(text);
});

test("a directory is not a checkpoint", () => {
  expect(() => open(scratchDirectory())).toThrow("it is not an ordinary file");
});

test("the bytes are as documented", () => {
  const record = encodeRecord("7", 49);
  expect(String(FIRST_LINE)).toBe("batchpool checkpoint 1\n");
  expect(record.subarray(8, -4)).toEqual(Buffer.from("\x00\x01749"));
  expect([0, 4, 13].map((at) => record.readUInt32LE(at))).toEqual([5, crc32("\x05\0\0\0"), crc32("\x00\x01749")]);
});

test("a second writer is refused, under any name for the file", () => {
  const path = scratchFile();
  const first = open(path);
  symlinkSync(path, `${path}.link`);
  for (const name of [path, `${path}.link`])
    expect(() => open(name)).toThrow(`being written by process ${process.pid}`);
  first.close();
  open(path).close();
});

// There is one host here, so the other is a claim in its name.
function claimFromElsewhere(path) {
  mkdirSync(`${path}.lock`);
  const claim = join(`${path}.lock`, "login2,boot,77,1,unique");
  writeFileSync(claim, "");
  return claim;
}

test("a writer on another host keeps the file while it touches its claim, and loses it after", async () => {
  const path = scratchFile();
  const touch = "setInterval(() => { fs.utimesSync(process.argv[1], new Date(), new Date()); console.log(1) }, 50)";
  const other = execa(process.execPath, ["-e", touch, claimFromElsewhere(path)], { reject: false });
  onTestFinished(() => void other.kill());
  await other[Symbol.asyncIterator]().next();
  expect(() => lock(path)).toThrow("being written by process 77 on login2");
  other.kill();
  await other;
  lock(path, 300).release();
  expect(readdirSync(join(path, ".."))).toEqual([]);
});

test("a writer touches its claim even while its event loop is blocked", async () => {
  const path = scratchFile();
  const held = lock(path);
  onTestFinished(() => held.release());
  const [name] = readdirSync(`${path}.lock`);
  const elsewhere = scratchFile();
  mkdirSync(`${elsewhere}.lock`);
  symlinkSync(join(`${path}.lock`, name), join(`${elsewhere}.lock`, "login2,boot,77,1,unique"));
  expect(() => lock(elsewhere)).toThrow("on login2");
});

test("a writer that has lost its claim stops writing", async () => {
  const path = scratchFile();
  const failure = new Promise((resolve) => {
    const checkpoint = open(path, resolve);
    onTestFinished(checkpoint.close);
    rmSync(`${path}.lock`, { recursive: true });
    vi.setSystemTime(Date.now() + 60_000);
    onTestFinished(() => void vi.useRealTimers());
    checkpoint.record("late", 1);
  });
  expect((await failure).code).toBe("CHECKPOINT_IN_USE");
  expect(readFileSync(path, "latin1")).not.toContain("late");
});
