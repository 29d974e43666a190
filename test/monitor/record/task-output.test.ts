// The worker's writer and the record's reader, over real files.
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readOutputTails, TaskOutputReader } from "../../../src/monitor/record/task-output.js";
import { outputFilePath } from "../../../src/protocol/output-file.js";
import { AttemptOutput, OutputRecorder } from "../../../src/worker/output-recorder.js";
import { until } from "../../support/local.js";
import { scratchDirectory } from "../../support/scratch.js";

const [KiB, MiB] = [2 ** 10, 2 ** 20];
const attemptOf = (batch, position = 0) => ({ workerId: "2", batch, position });

function newRecord() {
  const record = { directory: scratchDirectory(), header: { startedAt: 1000 } };
  const path = outputFilePath(record.directory, 1000, "2");
  return { record, path, recorder: new OutputRecorder(path) };
}

function recordBatch(recorder, batch, ...pieces) {
  const output = new AttemptOutput(recorder, batch, 0);
  for (const piece of pieces) output.add("stdout", Buffer.from(piece));
  output.finish();
  recorder.add({ kind: "end", batch, count: 0 });
}

async function textsOf(reader) {
  const texts = { stdout: "", stderr: "" };
  for await (const pieces of reader.read()) {
    for (const { stream, bytes } of pieces) texts[stream] += Buffer.from(bytes).toString("latin1");
  }
  return texts;
}

test("version 1 stays readable, and a later version is refused", async () => {
  const { record, path } = newRecord();
  cpSync(join(import.meta.dirname, "task-output-1.out"), path);
  const reader = new TaskOutputReader(record, attemptOf(7, 1));
  const stderr = "warning\n\nbatchpool: 3 MiB of output is left out here.\n";
  expect(await textsOf(reader)).toEqual({ stdout: "start \xff\0end\n", stderr });
  expect(reader).toMatchObject({ isComplete: true, isCut: true, unattributedBytes: 12 });
  const attempts = [attemptOf(7, 0), attemptOf(7, 1), attemptOf(8), attemptOf(2 ** 40)];
  expect(await readOutputTails(record, attempts, 6)).toEqual(["first\n", ".\nend\n", "", "other\n"]);

  writeFileSync(path, "batchpool task output 2\n");
  await expect(readOutputTails(record, attempts, 6)).rejects.toMatchObject({ code: "VERSION_MISMATCH" });
});

test("a file that is cut short, or lacks a page, gives only true output, and the rest when that has arrived", async () => {
  const { record, path } = newRecord();
  const whole = readFileSync(join(import.meta.dirname, "task-output-1.out"));
  mkdirSync(dirname(path));
  for (let length = 0; length < whole.length; length += 7) {
    for (const early of [
      whole.subarray(0, length),
      Buffer.from(whole).fill(0, length, Math.min(whole.length, length + 20)),
    ]) {
      const reader = new TaskOutputReader(record, attemptOf(7, 1));
      writeFileSync(path, early);
      const first = await textsOf(reader);
      writeFileSync(path, whole);
      expect(first.stdout + (await textsOf(reader)).stdout).toBe("start \xff\0end\n");
    }
  }
});

test("an attempt keeps its start and its end, and less once the file is large", async () => {
  const { record, path, recorder } = newRecord();
  const exact = "x".repeat(5 * MiB - 1);
  recordBatch(recorder, 1, exact, "!");
  recordBatch(recorder, 2, "<", exact, exact, "yy>");
  for (let batch = 3; batch < 28; batch++) {
    await until(() => existsSync(path) && statSync(path).size > (batch - 4) * 5 * MiB);
    recordBatch(recorder, batch, exact);
  }
  recordBatch(recorder, 28, "<", "x".repeat(MiB + 20 * KiB - 2), ">");
  await recorder.close();

  const summaryOf = async (batch) => {
    const { stdout, stderr } = await textsOf(new TaskOutputReader(record, attemptOf(batch)));
    return [stdout.length, stdout.replaceAll(/x+/g, ""), stderr.trim()];
  };
  expect(await summaryOf(1)).toEqual([5 * MiB, "!", ""]);
  expect(await summaryOf(2)).toEqual([5 * MiB, "<yy>", "batchpool: 5 MiB of output is left out here."]);
  expect(await summaryOf(28)).toEqual([20 * KiB, "<>", "batchpool: 1 MiB of output is left out here."]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test("output that the file server has no time for is counted, and not kept in memory", async () => {
  const { record, path, recorder } = newRecord();
  // No write can finish before this function awaits something.
  for (let batch = 1; batch <= 20; batch++) recordBatch(recorder, batch, "x".repeat(4 * MiB));
  await recorder.close();
  expect(statSync(path).size).toBeLessThan(40 * MiB);
  const { stdout, stderr } = await textsOf(new TaskOutputReader(record, attemptOf(20)));
  expect([stdout, stderr.trim()]).toEqual(["", "batchpool: 4 MiB of output is left out here."]);
});

test("a record that cannot be written gives one warning, and one that has been deleted is not made again", async () => {
  const { record, recorder } = newRecord();
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  rmSync(record.directory, { recursive: true });
  recordBatch(recorder, 1, "x".repeat(MiB));
  await until(() => write.mock.calls.length > 0);
  recordBatch(recorder, 2, "x".repeat(MiB));
  await recorder.close();
  expect(write.mock.calls).toEqual([[expect.stringMatching(/stays incomplete, and the work goes on: ENOENT/)]]);
  expect(existsSync(record.directory)).toBe(false);
});
