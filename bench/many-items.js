// The peak memory of `batchpool run`'s own process, with very many items and with very much output.
// A million commands take nearly half an hour, so only the first --commands=N of a million lines are run, and then five
// times as many. --lines=N and --megabytes=N set the other sizes, and --only=WORD picks cases by their names.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, createReadStream, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { countFlag, memoryMiB, range, round, temporaryDirectory } from "./support/measure.js";

const CLI = fileURLToPath(new URL("../dist/cli.js", import.meta.url));
const LINES = countFlag("lines", 1_000_000);
const COMMANDS = countFlag("commands", 20_000);
const OUTPUT_BYTES = countFlag("megabytes", 2000) * 1e6;
const ONLY = process.argv.find((word) => word.startsWith("--only="))?.slice("--only=".length) ?? "";
const READER_BYTES_PER_MS = 50_000;

const directory = temporaryDirectory();
const itemAt = (index) => `projects/2024/batch-a/sample-${String(index).padStart(7, "0")}.reads.fastq`;
const LINE_BYTES = itemAt(0).length + 1;
const list = join(directory, "items.txt");
writeFileSync(list, range(LINES).map(itemAt).join("\n"));

/** Reads `bytes` of the run's output, and then leaves as `head` would. With `isWhole`, that must be all of it. */
async function measure(args, { bytes, isWhole = true, isReaderSlow = false }) {
  const startedAt = performance.now();
  const child = spawn(process.execPath, [CLI, "run", "--system", "local", "-j2", ...args], { cwd: directory });
  let stderr = "";
  child.stderr.on("data", (data) => (stderr += data));
  if (args.includes(":::")) child.stdin.end();
  else createReadStream(list).pipe(child.stdin.on("error", () => {}));
  let peakMiB = 0;
  const timer = setInterval(() => {
    try {
      peakMiB = memoryMiB(child.pid, "VmHWM");
    } catch {
      // It has just ended.
    }
  }, 20);
  const exited = once(child, "exit");

  let firstAt;
  let read = 0;
  for await (const chunk of child.stdout) {
    firstAt ??= performance.now();
    read += chunk.length;
    if (!isWhole && read >= bytes) break;
    const aheadMs = read / READER_BYTES_PER_MS - (performance.now() - firstAt);
    if (isReaderSlow && aheadMs > 0) await sleep(aheadMs);
  }
  const [exitCode] = await exited;
  clearInterval(timer);
  const isRight = isWhole ? read === bytes && exitCode === 0 : read >= bytes;
  if (!isRight) throw new Error(`${read} of ${bytes} bytes came, and the exit code is ${exitCode}.\n${stderr}`);
  rmSync(join(directory, ".batchpool"), { recursive: true, force: true });
  return {
    "peak RSS, MB": Math.round(peakMiB * 1.048576),
    "first output, s": round((firstAt - startedAt) / 1000),
    "all, s": round((performance.now() - startedAt) / 1000),
  };
}

/** Lets a real run start the file, and adds the other records as docs/stored-formats.md describes them. */
async function fillCheckpoint(name) {
  const path = join(directory, name);
  await measure(["--checkpoint", path, "echo", ":::", "other"], { bytes: "other\n".length });
  const records = range(LINES).map((index) => recordOf(itemAt(index)));
  appendFileSync(path, Buffer.concat(records));
  return path;
}

function recordOf(item) {
  const key = `#${createHash("sha256")
    .update(`[${JSON.stringify(item)},]`)
    .digest("base64url")}`;
  const body = Buffer.from(
    `\0${String.fromCharCode(key.length)}${key}${JSON.stringify({ stdout: `${item}\n`, stderr: "" })}`,
  );
  const wordOf = (number) => Buffer.from(Uint32Array.of(number).buffer);
  return Buffer.concat([wordOf(body.length), wordOf(crc32(wordOf(body.length))), body, wordOf(crc32(body))]);
}

const firstOfLines = (count) => () => measure(["echo"], { bytes: count * LINE_BYTES, isWhole: false });

function slowReader(megabytes, ...flags) {
  const count = Math.ceil(OUTPUT_BYTES / (megabytes * 1e6));
  const command = ["sh", "-c", `head -c ${megabytes * 1e6} /dev/zero`, ":::", ...range(count).map(String)];
  return () => measure([...flags, ...command], { bytes: count * megabytes * 1e6, isReaderSlow: true });
}

const CASES = {
  [`the first ${COMMANDS} lines`]: firstOfLines(COMMANDS),
  [`the first ${5 * COMMANDS} lines`]: firstOfLines(5 * COMMANDS),
  "dry run of all lines": () => measure(["--dry-run", "echo"], { bytes: LINES * ("echo ".length + LINE_BYTES) }),
  "replay of all lines": async () =>
    measure(["--checkpoint", await fillCheckpoint("all.ckpt"), "echo"], { bytes: LINES * LINE_BYTES }),
  "slow reader, 0.1 MB each": slowReader(0.1),
  "slow reader, 1 MB each": slowReader(1),
  "slow reader, 10 MB each": slowReader(10),
  "slow reader, 100 MB each": slowReader(100),
  "slow reader, 10 MB each, checkpoint": slowReader(10, "--checkpoint", "large.ckpt"),
};

const rows = {};
for (const [name, run] of Object.entries(CASES)) {
  if (name.includes(ONLY)) rows[name] = await run();
}
console.table(rows);
