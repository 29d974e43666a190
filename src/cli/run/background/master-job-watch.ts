// While a run's master job has no driver running, only the batch system knows whether the run is still to come.
import { setTimeout as sleep } from "node:timers/promises";
import { cancelOwnJobs, describeRemains } from "../../../batch/cancellation.js";
import { JobBelief, LISTING_GRACE_MS, type EndSign, type QueueAnswer } from "../../../batch/job-belief.js";
import { Poller } from "../../../batch/poller.js";
import { loadSystem } from "../../../batch/registry.js";
import type { JobSelection } from "../../../batch/system.js";
import { BatchpoolError, messageOf } from "../../../common/errors.js";
import { notify, notifyOnce } from "../../../common/notify.js";
import type { RunRecord, RunStatus } from "../../../monitor/record/run-record.js";
import { readMasterJobFile, writeMasterJobFile, type MasterJobFile } from "./master-job-file.js";
import { endRecord } from "./queued-record.js";

const LOOK_EVERY_MS = 100;
/** How long a cancelled job may take to leave the queue. */
const LEAVING_MS = 60_000;

export interface StatusWithJob extends RunStatus {
  /** Set if the run waits for its master job, or was lost while it did. */
  masterJob?: { id?: string; state?: string; reason?: string; logPath?: string };
}

/** Like `run.status()`, but right about a run that waits for its master job. That takes one query of the queue. */
export async function statusWithMasterJob(run: RunRecord): Promise<StatusWithJob> {
  // With no second query to come, one that lacks the job must do.
  const watch = new RunWatch(run, "possible");
  return watch.status().finally(() => watch.close());
}

/** For asking again and again. It queries the queue only when that is needed, and at a cluster's own pace. */
export class RunWatch {
  readonly #run: RunRecord;
  readonly #sign: EndSign;
  #job?: JobWatch;

  constructor(run: RunRecord, sign: EndSign = "none") {
    this.#run = run;
    this.#sign = sign;
  }

  async status(): Promise<StatusWithJob> {
    const run = this.#run;
    const status = await run.status();
    const file = awaitedMasterJob(run, status);
    if (!file) {
      this.close();
      return status;
    }
    // The job's id may have been stored since the watch began.
    if (this.#job?.id !== file.job?.id) this.close();
    if (!file.hasLeft) this.#job ??= await JobWatch.start(file, run.header.startedAt);
    const { state, reason } = this.#job?.listing ?? {};
    const masterJob = { id: file.job?.id, state, reason, logPath: file.logPath };
    if (!file.hasLeft && this.#job!.isLive(this.#sign)) {
      return { ...status, state: "running", progress: { ...status.progress, workers: 0, runners: 0 }, masterJob };
    }

    // The job may have done the whole run since the record was read.
    const latest = await run.status();
    if (!awaitedMasterJob(run, latest)) return latest;
    if (!file.hasLeft && file.job) rememberLeaving(run, file);
    return { ...latest, state: "lost", masterJob };
  }

  close(): void {
    this.#job?.stop();
    this.#job = undefined;
  }
}

/** The run's master job, if the run has no driver now and that job may yet start one. */
export function awaitedMasterJob(run: RunRecord, { state, header }: RunStatus): MasterJobFile | undefined {
  if (!run.isLatest || !(header.isQueued ?? state === "lost")) return undefined;
  const file = readMasterJobFile(run.clusterDirectory);
  return header.isQueued || file?.mayRestart ? file : undefined;
}

/**
 * Cancels the job, if the queue shows that it is ours, and gives whether there was one. The request to cancel the run
 * comes first, so that a job that starts in this moment, or that cannot be cancelled, runs no command.
 */
export async function withdrawMasterJob(run: RunRecord, file: MasterJobFile): Promise<boolean> {
  await run.requestCancel();
  const system = await loadSystem(file.system);
  const jobs = file.job ? [file.job] : [];
  const report = await cancelOwnJobs(system, { tagPrefix: file.tagPrefix, jobs, trustsNewIds: false, notify });
  const remains = describeRemains(system, report);
  if (remains === undefined) return report.cancelled.length > 0;
  const problem = "The run's master job may still be queued, so try again. If it starts, it ends at once.";
  throw new BatchpoolError("COMMAND_FAILED", `${problem} ${remains}`);
}

/** Like `run.status()`, but first cancels the run's master job if there is no driver to read the request to cancel. */
export async function statusAfterCancellingMasterJob(run: RunRecord): Promise<RunStatus> {
  const status = await run.status();
  const file = awaitedMasterJob(run, status);
  if (!file) return status;
  const wasInQueue = await withdrawMasterJob(run, file);
  if (wasInQueue) await waitUntilLeft(file);
  // Only now can no driver that has just started write the header again.
  if (wasInQueue || run.header.isQueued) await endRecord(run.directory, { reason: "cancelled" });
  return run.status();
}

async function waitUntilLeft(file: MasterJobFile): Promise<void> {
  const watch = await JobWatch.start(file, 0);
  const deadline = performance.now() + LEAVING_MS;
  while (watch.isLive("certain") && performance.now() < deadline) await sleep(LOOK_EVERY_MS);
  watch.stop();
  if (watch.isLive("certain")) notify("The master job is cancelled, but the queue still lists it.");
}

function rememberLeaving(run: RunRecord, file: MasterJobFile): void {
  try {
    writeMasterJobFile(run.clusterDirectory, { ...file, hasLeft: true });
  } catch (error) {
    notify(`The queue will be asked about the run ${run.id} again. ${messageOf(error)}`);
  }
}

class JobWatch {
  /** Absent while the job is being submitted, and if its submitter died meanwhile. Its tag finds it then. */
  readonly id?: string;
  readonly #poller: Poller;
  readonly #belief?: JobBelief;
  readonly #submittedAt: number;
  #answer?: QueueAnswer;

  /** Resolves after the first query. `queuedAt` is for a job whose own time is not known. */
  static async start(file: MasterJobFile, queuedAt: number): Promise<JobWatch> {
    const selection: JobSelection = { ids: file.job ? [file.job.id] : [], tagPrefixes: [file.tagPrefix] };
    const poller = new Poller(await loadSystem(file.system), { selection: () => selection });
    const watch = new JobWatch(poller, file, queuedAt);
    // The watch has heard of a failure.
    await poller.poll().catch(() => undefined);
    poller.pollSoon();
    return watch;
  }

  private constructor(poller: Poller, { job, tag }: MasterJobFile, queuedAt: number) {
    this.id = job?.id;
    this.#poller = poller;
    this.#submittedAt = job?.knownAt ?? queuedAt;
    // Every query begins after the job was accepted, whatever the submitter's clock says.
    this.#belief = job && new JobBelief({ id: job.id, tag, sentAt: job.knownAt, acceptedAt: 0 });
    poller.on("answer", (answer) => {
      this.#answer = answer;
      this.#belief?.onAnswer(answer, Date.now());
    });
    poller.on("failure", (error) => {
      notifyOnce("master job", `The queue does not say whether a run's master job is still there. ${error.message}`);
    });
  }

  get listing(): JobBelief["status"] {
    return this.#belief?.status;
  }

  /** True unless the queue has shown otherwise. */
  isLive(sign: EndSign): boolean {
    if (!this.#answer) return true;
    const shouldBeListed = this.#answer.askedAt - this.#submittedAt > LISTING_GRACE_MS;
    if (!this.#belief) return !shouldBeListed || [...this.#answer.jobs.values()].some(({ phase }) => phase !== "ended");
    if (shouldBeListed) this.#belief.onGraceOver();
    return this.#belief.judge(sign) === "live";
  }

  stop(): void {
    this.#poller.stop();
  }
}
