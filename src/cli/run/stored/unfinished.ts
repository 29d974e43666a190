// Which of a run's stored items have no command that is known to have succeeded.
import type { RunProgress } from "../../../monitor/record/format.js";
import { recordsIn, type RunRecord } from "../../../monitor/record/run-record.js";
import type { RunItem } from "../forms/run-line.js";
import { countStoredItems, readStoredItems } from "./stored-line.js";

export interface UnfinishedItems {
  /** How many items are stored, and how many of those are unfinished. */
  stored: number;
  size: number;
  items: AsyncIterable<RunItem>;
  /** All stored items, also those that have succeeded. */
  readAll: () => AsyncIterable<RunItem>;
  /** `index` is an item's position among all. */
  hasSucceeded: (index: number) => boolean;
  /** How many successes the record counts without naming them. Their items are among the unfinished ones. */
  unnamedSuccesses: number;
}

/** `run` is over, and is the latest record in its directory. */
export async function findUnfinished(run: RunRecord, progress: RunProgress): Promise<UnfinishedItems> {
  const stored = await countStoredItems(run.directory);
  const hasSucceeded = new Uint8Array(stored);
  // A master job that started again has a record for each start, all with the same items.
  for (const record of await recordsIn(run.clusterDirectory)) {
    for await (const tasks of record.tasks("lost")) {
      for (const { index, state } of tasks) {
        if (index === undefined) continue;
        if (state === "done" || state === "cached") hasSucceeded[index] = 1;
        if (state === "failed") hasSucceeded[index] = 0;
      }
    }
  }
  const counted = progress.tasks.done + progress.tasks.cached;
  const { failed, cancelled, running, waiting } = progress.tasks;
  if (counted >= stored && failed + cancelled + running + waiting === 0) hasSucceeded.fill(1);
  const named = hasSucceeded.reduce((sum, one) => sum + one, 0);

  async function* items(): AsyncGenerator<RunItem> {
    let index = 0;
    for await (const item of readStoredItems(run.directory)) {
      if (!hasSucceeded[index++]) yield item;
    }
  }
  return {
    stored,
    size: stored - named,
    items: items(),
    readAll: () => readStoredItems(run.directory),
    hasSucceeded: (index) => hasSucceeded[index] === 1,
    unnamedSuccesses: Math.max(0, counted - named),
  };
}
