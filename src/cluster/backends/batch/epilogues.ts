import { Poller } from "../../../batch/poller.js";
import type { BatchSystem } from "../../../batch/system.js";
import { formatDuration } from "../../../common/units.js";
import { Waiters } from "../../../common/waiters.js";

/** As long as Slurm, by default, leaves to an epilogue that begins with the cancellation. */
const LAST_EPILOGUE_MS = 30_000;
const TELL_AFTER_MS = 3000;
const POLL_MS = { minimumMs: 500, maximumMs: 5000 };

/**
 * Waits for jobs that are in their epilogues, and resolves when they have ended or their time is up. A cancellation
 * would signal the epilogue's own commands, and no trap shields one that sets its own handlers.
 */
export async function awaitEpilogues(
  system: BatchSystem,
  ids: readonly string[],
  notify: (message: string) => void,
): Promise<void> {
  let left = ids;
  const named = (): string => (left.length === 1 ? `job ${left[0]}` : `${left.length} jobs`);
  const waiters = new Waiters();
  // After a failed query they count as running, and whoever cancels them hears of the failure.
  const poller = new Poller(system, { ...POLL_MS, selection: () => ({ ids: left }) }).on("answer", ({ jobs }) => {
    left = left.filter((id) => ["running", "unknown"].includes(jobs.get(id)?.phase ?? "ended"));
    waiters.review();
  });
  const tell = (): void => notify(`Waiting up to ${formatDuration(LAST_EPILOGUE_MS)} for the epilogue of ${named()}.`);
  const timer = setTimeout(tell, TELL_AFTER_MS);
  poller.pollSoon();
  await waiters.atMost(LAST_EPILOGUE_MS, () => left.length === 0);
  poller.stop();
  clearTimeout(timer);
  if (left.length > 0) notify(`Cancelling ${named()}, whose epilogue may not have finished.`);
}
