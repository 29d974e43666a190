import { Poller } from "../../../batch/poller.js";
import type { BatchSystem, JobStatus } from "../../../batch/system.js";
import { formatDuration } from "../../../common/units.js";
import { Waiters } from "../../../common/waiters.js";

/** As long as batch systems commonly leave between a cancellation and the kill, which is what other epilogues get. */
const LAST_EPILOGUE_MS = 30_000;
const TELL_AFTER_MS = 3000;
const POLL_MS = { minimumMs: 500, maximumMs: 5000 };

/**
 * Waits for jobs that are in their epilogues, and resolves when they have ended or their time is up. A cancellation
 * would signal the epilogue's own commands, and a trap in the script cannot shield a command that handles signals.
 *
 * A status command can omit a job that runs, or show it as pending from a cache. So neither ends the wait, unless
 * `isEndConfirmed` finds other evidence for a job that is omitted.
 */
export async function awaitEpilogues(
  system: BatchSystem,
  ids: readonly string[],
  isEndConfirmed: (id: string) => Promise<boolean>,
  notify: (message: string) => void,
): Promise<void> {
  const left = new Set(ids);
  const describeLeft = (): string => (left.size === 1 ? `job ${[...left].join()}` : `${left.size} jobs`);
  const waiters = new Waiters();
  const beingJudged = new Set<string>();
  const judge = async (id: string, listed: JobStatus | undefined): Promise<void> => {
    if (beingJudged.has(id)) return;
    beingJudged.add(id);
    const hasEnded = listed ? listed.phase === "ending" || listed.phase === "ended" : await isEndConfirmed(id);
    beingJudged.delete(id);
    if (hasEnded) left.delete(id);
    waiters.review();
  };
  // After a failed query the jobs still count as running. The cancellation that follows will report the outage.
  const poller = new Poller(system, { ...POLL_MS, selection: () => ({ ids: [...left] }) }).on("answer", ({ jobs }) => {
    for (const id of [...left]) void judge(id, jobs.get(id));
  });
  const tell = (): void =>
    notify(`Waiting up to ${formatDuration(LAST_EPILOGUE_MS)} for the epilogue of ${describeLeft()}.`);
  const timer = setTimeout(tell, TELL_AFTER_MS);
  poller.pollSoon();
  await waiters.atMost(LAST_EPILOGUE_MS, () => left.size === 0);
  poller.stop();
  clearTimeout(timer);
  if (left.size > 0) notify(`Cancelling ${describeLeft()}, whose epilogue may not have finished.`);
}
