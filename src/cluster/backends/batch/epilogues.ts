import { Poller } from "../../../batch/poller.js";
import type { BatchSystem } from "../../../batch/system.js";
import { formatDuration } from "../../../common/units.js";
import { Waiters } from "../../../common/waiters.js";

/** As long as batch systems commonly leave between a cancellation and the kill, which is what other epilogues get. */
const LAST_EPILOGUE_MS = 30_000;
const TELL_AFTER_MS = 3000;
const POLL_MS = { minimumMs: 500, maximumMs: 5000 };

/**
 * Waits for jobs that are in their epilogues, and resolves when they have ended or their time is up. A cancellation
 * would signal the epilogue's own commands, and a trap in the script cannot shield a command that handles signals.
 */
export async function awaitEpilogues(
  system: BatchSystem,
  ids: readonly string[],
  notify: (message: string) => void,
): Promise<void> {
  let left = ids;
  const describeLeft = (): string => (left.length === 1 ? `job ${left[0]}` : `${left.length} jobs`);
  const waiters = new Waiters();
  // After a failed query the jobs still count as running. The cancellation that follows will report the outage.
  const poller = new Poller(system, { ...POLL_MS, selection: () => ({ ids: left }) }).on("answer", ({ jobs }) => {
    left = left.filter((id) => ["running", "unknown"].includes(jobs.get(id)?.phase ?? "ended"));
    waiters.review();
  });
  const tell = (): void =>
    notify(`Waiting up to ${formatDuration(LAST_EPILOGUE_MS)} for the epilogue of ${describeLeft()}.`);
  const timer = setTimeout(tell, TELL_AFTER_MS);
  poller.pollSoon();
  await waiters.atMost(LAST_EPILOGUE_MS, () => left.length === 0);
  poller.stop();
  clearTimeout(timer);
  if (left.length > 0) notify(`Cancelling ${describeLeft()}, whose epilogue may not have finished.`);
}
