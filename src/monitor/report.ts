import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { storageFailed } from "../host/files.js";
import { USAGE_INTERVAL_MS } from "../protocol/usage.js";
import { renderDocument } from "./document.js";
import type { RunView } from "./run-view.js";

const CHECK_MS = 100;

export async function saveReport(view: RunView, path: string): Promise<void> {
  const html = await renderDocument(await view.report());
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, html);
  } catch (cause) {
    throw storageFailed("write", `the report to ${path}`, cause);
  }
}

/** Waits a little for workers to report their usage since their last task, which may have set the peak of memory. */
export async function awaitUsage(view: RunView): Promise<void> {
  const askedAt = Date.now();
  const { workers } = view.history.fleet;
  const isAwaited = (): boolean =>
    [...workers.values()].some(({ left, workedAt, usage }) => !left && (usage?.at ?? 0) < Math.min(workedAt, askedAt));
  await view.update();
  while (isAwaited() && Date.now() - askedAt < 2 * USAGE_INTERVAL_MS) {
    await sleep(CHECK_MS);
    await view.update();
  }
}
