import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { invalidOption } from "../common/errors.js";
import { absolutePath } from "../common/paths.js";
import { storageFailed } from "../host/files.js";
import { USAGE_INTERVAL_MS } from "../protocol/usage.js";
import { renderDocument } from "./document.js";
import type { Recorder } from "./recorder.js";
import type { SavedReport } from "./snapshot.js";
import type { MonitorSource } from "./source.js";
import { readJobLog, takeSnapshot } from "./take-snapshot.js";

const MAX_LOGS = 100;
const CHECK_MS = 20;

/** Gives the file's absolute path. */
export async function saveReport(source: MonitorSource, file: string | URL): Promise<string> {
  const isPath = file instanceof URL ? file.protocol === "file:" : typeof file === "string" && file !== "";
  if (!isPath) throw invalidOption("path", file, 'Name the file to write, such as "run.html".');
  const path = file instanceof URL ? fileURLToPath(file) : absolutePath(file);
  await awaitUsage(source.recorder);
  const snapshot = takeSnapshot(source, Date.now());
  // Not all logs are kept: those of troubled jobs come first, and then the newest.
  const jobs = snapshot.jobs.toReversed().sort((a, b) => Number(b.isTroubled) - Number(a.isTroubled));
  const logs: SavedReport["logs"] = await Promise.all(
    jobs.slice(0, MAX_LOGS).map(async ({ id }) => [id, (await readJobLog(source, id)) ?? ""]),
  );
  const html = await renderDocument({ snapshot, logs });
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, html);
  } catch (cause) {
    throw storageFailed("write", `the report to ${path}`, cause);
  }
  return path;
}

/** Waits a little for workers to report their usage since their last task, which may have set the peak of memory. */
async function awaitUsage({ workers }: Recorder): Promise<void> {
  const askedAt = Date.now();
  const isAwaited = (): boolean =>
    [...workers.values()].some(({ left, workedAt, usage }) => !left && (usage?.at ?? 0) < Math.min(workedAt, askedAt));
  while (isAwaited() && Date.now() - askedAt < 2 * USAGE_INTERVAL_MS) await sleep(CHECK_MS);
}
