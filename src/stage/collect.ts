// Gathers the logs and declared outputs of jobs that have ended.
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { formatSize, MiB } from "../common/units.js";
import { withFileIfPresent } from "../host/files.js";
import type { StageJobRecord } from "./journal.js";
import { parseJson } from "./json.js";
import { jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";
import type { StageJobResult, StageOutput } from "./types.js";

const MAX_OUTPUT_BYTES = 256 * MiB;
const MAX_LOG_BYTES = 8 * MiB;
const RETRY_MS = 250;
/** File servers have clocks of their own, and some keep whole seconds. */
const CLOCK_SKEW_MS = 2000;

type JobProducts = Pick<StageJobResult, "stdout" | "stderr" | "outputs" | "outputErrors">;
/** `mayYetArrive`: the file may be missing or half there only because the file system lags. */
type OutputReading = { value: unknown } | { message: string; mayYetArrive: boolean };

export async function collectJob({ directory, manifest }: PreparedStage, job: StageJobRecord): Promise<JobProducts> {
  const files = jobFiles(directory, job.name);
  // The wait counts from when the job's end was seen, so the waits of a stage's jobs do not add up.
  const endedAt = Math.min(job.endedAt ?? 0, Date.now());
  const deadline = job.end?.status === "completed" ? endedAt + manifest.outputTimeoutMs : 0;

  const outputs: [string, unknown][] = [];
  const outputErrors: JobProducts["outputErrors"] = [];
  for (const { path, format } of job.outputs) {
    const file = resolve(job.outputDirectory ?? files.directory, path);
    if (await isFromEarlierRun(job, file)) {
      outputErrors.push({ path, message: `${file} is older than the job, which did not complete.` });
      continue;
    }
    const reading = await waitForOutput(file, format, deadline);
    if ("value" in reading) outputs.push([path, reading.value]);
    else outputErrors.push({ path, message: reading.message });
  }

  const [stdout, stderr] = await Promise.all([
    manifest.captureStdout ? readLog(files.stdout) : "",
    manifest.captureStderr ? readLog(files.stderr) : "",
  ]);
  return { stdout, stderr, outputs: Object.fromEntries(outputs), outputErrors };
}

/** An old file does count as the output of a job that completed, which may have found it up to date, as make does. */
async function isFromEarlierRun(job: StageJobRecord, file: string): Promise<boolean> {
  if (job.outputDirectory === undefined || job.end?.status === "completed") return false;
  const found = await stat(file).catch(() => undefined); // reading it will say what is wrong
  return found !== undefined && found.mtimeMs < (job.submittedAt ?? Infinity) - CLOCK_SKEW_MS;
}

async function waitForOutput(path: string, format: StageOutput["format"], deadline: number): Promise<OutputReading> {
  for (;;) {
    const reading = await readOutput(path, format);
    if ("value" in reading || !reading.mayYetArrive || Date.now() >= deadline) return reading;
    await sleep(RETRY_MS);
  }
}

async function readOutput(path: string, format: StageOutput["format"]): Promise<OutputReading> {
  let bytes;
  try {
    bytes = await readOutputBytes(path);
  } catch (error) {
    return { message: messageOf(error), mayYetArrive: false };
  }
  if (!bytes) return { message: `${path} is missing: the job did not write it.`, mayYetArrive: true };
  let text;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return { message: `${path} is not UTF-8 text. Have the job write it as UTF-8.`, mayYetArrive: true };
  }
  try {
    return { value: format === "json" ? parseJson(text) : text };
  } catch (error) {
    const message = `${path} is not valid JSON: ${messageOf(error).replaceAll(/\s+/g, " ")}`;
    return { message, mayYetArrive: true };
  }
}

function readOutputBytes(path: string): Promise<Buffer | undefined> {
  return withFileIfPresent(path, async (file) => {
    const { size } = await file.stat();
    if (size <= MAX_OUTPUT_BYTES) return await file.readFile();
    throw new BatchpoolError(
      "TOO_LARGE",
      `${path} has ${formatSize(size)}, and the limit is ${formatSize(MAX_OUTPUT_BYTES)}. Read it yourself.`,
    );
  });
}

/** A log, or its end if it is long. In place of one that cannot be read, the reason. */
async function readLog(path: string): Promise<string> {
  try {
    const log = await withFileIfPresent(path, async (file) => {
      const { size } = await file.stat();
      const skipped = Math.max(0, size - MAX_LOG_BYTES);
      const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(size - skipped), position: skipped });
      const text = buffer.toString("utf8", 0, bytesRead);
      return skipped > 0 ? `[${skipped} earlier bytes are in ${path}]\n${text}` : text;
    });
    return log ?? "";
  } catch (error) {
    return `[${messageOf(error)}]`;
  }
}
