// Gathers the logs and declared outputs of jobs that have ended.
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../common/errors.js";
import { readFresh, readStageLog } from "./files.js";
import type { StageJobRecord } from "./journal.js";
import { jobFiles } from "./manifest.js";
import type { PreparedStage } from "./prepare.js";
import type { StageJobResult, StageOutput } from "./types.js";

const RETRY_MS = 250;
/** File servers have clocks of their own, and some keep whole seconds. */
const CLOCK_SKEW_MS = 2000;

type Collected = Pick<StageJobResult, "stdout" | "stderr" | "outputs" | "outputErrors">;
type Reading = { value: unknown } | { message: string; mayYetArrive: boolean };

/** The wait counts from when the job's end was seen, so the waits of a stage's jobs do not add up. */
export async function collect({ directory, manifest }: PreparedStage, job: StageJobRecord): Promise<Collected> {
  const files = jobFiles(directory, job.name);
  const { outputTimeoutMs, captureStdout, captureStderr } = manifest;
  const deadline = job.end?.status === "completed" ? Math.min(job.endedAt ?? 0, Date.now()) + outputTimeoutMs : 0;
  const outputs: [string, unknown][] = [];
  const outputErrors = [];
  for (const { path, format } of job.outputs) {
    const file = resolve(job.outputDirectory ?? files.directory, path);
    if (await isLeftOver(job, file)) {
      outputErrors.push({ path, message: `${file} is older than the job, which did not complete.` });
      continue;
    }
    const read = (): Promise<Reading> => readOutput(file, format);
    let reading = await read();
    while ("message" in reading && reading.mayYetArrive && Date.now() < deadline)
      reading = await sleep(RETRY_MS).then(read);
    if ("value" in reading) outputs.push([path, reading.value]);
    else outputErrors.push({ path, message: reading.message });
  }
  const log = async (isCaptured: boolean, path: string): Promise<string> =>
    (isCaptured && (await readStageLog(path).catch((error: unknown) => `[${messageOf(error)}]`))) || "";
  const [stdout, stderr] = await Promise.all([log(captureStdout, files.stdout), log(captureStderr, files.stderr)]);
  return { stdout, stderr, outputs: Object.fromEntries(outputs), outputErrors };
}

/** Whether a file is an earlier run's. A job that completes may have found it up to date, as make does. */
async function isLeftOver(
  { outputDirectory, end, submittedAt = Infinity }: StageJobRecord,
  file: string,
): Promise<boolean> {
  if (outputDirectory === undefined || end?.status === "completed") return false;
  const found = await stat(file).catch(() => undefined); // reading it will say what is wrong
  return found !== undefined && found.mtimeMs < submittedAt - CLOCK_SKEW_MS;
}

async function readOutput(path: string, format: StageOutput["format"]): Promise<Reading> {
  let bytes;
  try {
    bytes = await readFresh(path);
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
    return { value: format === "json" ? JSON.parse(text) : text };
  } catch (error) {
    const hint = /[\s:,[]-?(NaN|Infinity)\b/.test(text) ? " (JSON has no NaN or Infinity: write null)" : "";
    const message = `${path} is not valid JSON${hint}: ${messageOf(error).replaceAll(/\s+/g, " ")}`;
    return { message, mayYetArrive: true }; // it may be half there
  }
}
