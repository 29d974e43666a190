// How a batch cluster cancels its jobs as it closes. What it cannot do within seconds is left to its guardian.
import { cancelOwnJobs, describeRemains, howToCancel } from "../../../batch/cancellation.js";
import type { BatchSystem } from "../../../batch/system.js";
import { messageOf } from "../../../common/errors.js";
import { settlesWithin } from "../../../common/timer.js";
import { awaitEpilogues } from "./epilogues.js";
import type { JobLedger } from "./job-ledger.js";

/** How long `close` waits at each step for a sign of life from the batch system. */
export const CLOSE_STEP_MS = 4000;
const SLOW = "The batch system is slow to answer.";

export interface Closing {
  system: BatchSystem;
  tagPrefix: string;
  /** The jobs to cancel. Each is taken out once it is cancelled. */
  ledger: JobLedger;
  /** Those that the cluster had lost sight of. Their ids may be other jobs' by now. */
  lostIds: ReadonlySet<string>;
  /** Those that get time to finish their epilogues. */
  sparedIds: ReadonlySet<string>;
  /** Whether something other than the queue shows that a job has ended. Never rejects. */
  hasSignOfEnd: (id: string) => Promise<boolean>;
  mayHaveUnknownJobs: boolean;
  notify: (message: string) => void;
}

/** Gives whether every known job was cancelled. If not, the user has been told. */
export async function cancelAtClose(closing: Closing): Promise<boolean> {
  const { system, ledger, lostIds, sparedIds, hasSignOfEnd, mayHaveUnknownJobs, notify } = closing;
  const ids = [...ledger.jobs().keys()].filter((id) => !lostIds.has(id) && ledger.isSurelyOurs(id, Date.now()));
  const unspared = ids.filter((id) => !sparedIds.has(id));
  const spared = ids.filter((id) => sparedIds.has(id));

  let failure = await cancelById(closing, unspared);
  if (sparedIds.size > 0) {
    // A job that was lost sight of had been omitted before, so it has stayed absent.
    const isEndConfirmed = async (id: string): Promise<boolean> => lostIds.has(id) || (await hasSignOfEnd(id));
    await awaitEpilogues(system, [...sparedIds], isEndConfirmed, notify);
    // This also cancels the jobs that seem to have ended, since one may have been requeued.
    failure = (await cancelById(closing, spared)) ?? failure;
  }

  let problem: string | undefined;
  if (failure) problem = withCommand(closing, failure);
  else if (ledger.jobs().size > 0 || mayHaveUnknownJobs) problem = await cancelTheRest(closing);
  if (problem) notify(`The jobs may not be cancelled yet. A background process keeps trying. ${problem}`);
  return problem === undefined;
}

/** Gives what went wrong, if anything. */
async function cancelById({ system, ledger }: Closing, ids: readonly string[]): Promise<string | undefined> {
  if (ids.length === 0) return undefined;
  return await unlessSilent(async (onProgress) => {
    try {
      await system.cancel(ids, { onProgress });
    } catch (error) {
      return messageOf(error);
    }
    ledger.remove(ids);
    return undefined;
  }, SLOW);
}

/** For the jobs that need a look at the queue. Gives what may remain, if anything. */
function cancelTheRest(closing: Closing): Promise<string | undefined> {
  const { system, tagPrefix, ledger, mayHaveUnknownJobs, notify } = closing;
  const jobs = [...ledger.jobs().values()];
  const cancel = async (onProgress: () => void): Promise<string | undefined> => {
    const report = await cancelOwnJobs(system, { tagPrefix, jobs, trustsNewIds: true, notify, onProgress });
    const remaining = new Set(report.remaining);
    ledger.remove(jobs.map(({ id }) => id).filter((id) => !remaining.has(id)));
    return remaining.size > 0 || mayHaveUnknownJobs ? describeRemains(system, report) : undefined;
  };
  return unlessSilent(cancel, withCommand(closing, SLOW));
}

function withCommand({ system, ledger }: Closing, failure: string): string {
  const ids = [...ledger.jobs().keys()];
  return ids.length > 0 ? `${failure}\n${howToCancel(system, ids)}` : failure;
}

/** What `work` gives, or `ifSilent` if it stops making progress. Where jobs are cancelled one by one, it can take minutes. */
async function unlessSilent<Result>(
  work: (onProgress: () => void) => Promise<Result>,
  ifSilent: Result,
): Promise<Result> {
  let hasProgressed = true;
  const working = work(() => {
    hasProgressed = true;
  });
  while (hasProgressed) {
    hasProgressed = false;
    if (await settlesWithin(CLOSE_STEP_MS, working)) return await working;
  }
  return ifSilent;
}
