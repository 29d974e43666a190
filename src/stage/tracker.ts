import { EventEmitter } from "eventemitter3";
import { Poller, type PollAnswer } from "../batch/poller.js";
import type { JobSelection, JobStatus } from "../batch/system.js";
import { messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { findEnds } from "./endings.js";
import { StageJournal, type Claim, type StageJobEnd, type StageJobRecord } from "./journal.js";
import type { PreparedStage } from "./prepare.js";
import { StageSubmitter } from "./submitter.js";

const POLL_MS = { minimumMs: 1000, maximumMs: 30_000 };
const LOCAL_POLL_MS = { minimumMs: 25, maximumMs: 500 };
/** A new job can show a passing reason, so one must stay stuck this long before we give up on it. */
const STUCK_MS = 3000;

export type LiveJob = StageJobRecord & { id: string };
export const isLive = (job: StageJobRecord): job is LiveJob => job.id !== undefined && !job.end;

/** Moves a stage on with each answer of the queue: records ends, repeats cancellations, submits what waits. */
export class Tracker extends EventEmitter<{ step: []; failure: [Error] }> {
  readonly journal: StageJournal;
  readonly submitter: StageSubmitter;
  readonly poller: Poller;
  /** What the queue last said. A live job that it no longer lists is `undefined`; one not yet asked about is absent. */
  readonly listed = new Map<string, JobStatus | undefined>();
  /** Why the last query failed, if it did. */
  outage?: string;
  readonly #stage: PreparedStage;
  /** Since when each job has been gone without a trace, or stuck. */
  readonly #troubledSince = new Map<string, number>();
  #asked: { jobs: LiveJob[]; claim?: Claim } = { jobs: [] };
  #turn: Promise<unknown> = Promise.resolve();

  constructor(stage: PreparedStage) {
    super();
    this.#stage = stage;
    this.journal = new StageJournal(stage.directory, stage.manifest);
    this.submitter = new StageSubmitter(stage, this.journal);
    const pace = stage.system.name === "local" ? LOCAL_POLL_MS : POLL_MS;
    const { pollIntervalMs: minimumMs = pace.minimumMs } = stage.manifest;
    const maximumMs = Math.max(minimumMs, Math.min(pace.maximumMs, 30 * minimumMs));
    this.poller = new Poller(stage.system, { selection: () => this.#selection(), minimumMs, maximumMs });
    this.poller.on("failure", (error) => this.#noteOutage(error));
    this.poller.on("answer", (answer) => {
      const asked = this.#asked;
      this.inTurn(() => this.#step(answer, asked.jobs, asked.claim)).then(
        () => this.emit("step"),
        (error: Error) => this.emit("failure", error),
      );
    });
  }

  /** Runs work that uses the journal, one piece at a time, with the journal up to date. */
  inTurn<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() => this.journal.catchUp()).then(work);
    this.#turn = result.catch(() => undefined); // the caller hears of it
    return result;
  }

  /** How many more jobs `maxPendingJobs` allows. */
  room(): number {
    const isPending = ({ id }: LiveJob): boolean => !this.listed.has(id) || this.listed.get(id)?.phase === "pending";
    return (
      (this.#stage.manifest.maxPendingJobs ?? Infinity) - this.journal.jobs.filter(isLive).filter(isPending).length
    );
  }

  #selection(): JobSelection {
    const { jobs, claim } = this.journal;
    this.#asked = { jobs: jobs.filter(isLive), claim };
    return { ids: this.#asked.jobs.map(({ id }) => id), tagPrefixes: claim ? [claim.tag] : [] };
  }

  async #step(answer: PollAnswer, asked: LiveJob[], claim: Claim | undefined): Promise<void> {
    const { journal, submitter } = this;
    this.outage = undefined;
    if (claim && claim === journal.claim) await submitter.settle(claim, answer);
    const live = asked.filter(isLive);
    for (const { id } of live) this.listed.set(id, answer.jobs.get(id));

    const hasLasted = (id: string, ms: number): boolean => {
      const since = this.#troubledSince.get(id) ?? answer.askedAt;
      this.#troubledSince.set(id, since);
      return answer.askedAt - since >= ms;
    };
    const patienceMs = Math.max(this.#stage.manifest.outputTimeoutMs, this.#stage.system.recordsLagMs ?? 0);
    const gone = [];
    const stuck: (StageJobEnd & { job: number })[] = [];
    const unwanted = [];
    for (const job of live) {
      const status = answer.jobs.get(job.id);
      if (!status || status.phase === "ended") {
        gone.push({ job, status, isOverdue: hasLasted(job.id, patienceMs) });
      } else if (job.isCancelled) {
        if (status.phase !== "ending") unwanted.push(job.id);
      } else if (!status.stuck) {
        this.#troubledSince.delete(job.id);
      } else if (hasLasted(job.id, STUCK_MS)) {
        const reason = `It could never start (${status.reason ?? status.state}), so it was cancelled. ${status.stuck}`;
        stuck.push({ job: job.index, status: "failed", state: status.state, exitCode: null, signal: null, reason });
        unwanted.push(job.id);
      }
    }

    const ends = [...(await findEnds(this.#stage, gone)), ...((await this.#tryCancel(unwanted)) ? stuck : [])];
    await journal.add(() => {
      const jobs = ends.filter(({ job }) => !journal.jobs[job]?.end);
      return jobs.length > 0 ? { type: "ended", jobs } : undefined;
    });
    if (live.length < asked.length || ends.length > 0) submitter.wake();
    // A refusal has ended its job, whose result will tell. The other jobs go on.
    while (await submitter.submit(this.room()));
  }

  async #tryCancel(ids: string[]): Promise<boolean> {
    try {
      if (ids.length > 0) await this.#stage.system.cancel(ids);
      return true;
    } catch (error) {
      this.#noteOutage(error);
      return false;
    }
  }

  #noteOutage(error: unknown): void {
    if (!this.outage)
      notify(`Stage ${this.#stage.manifest.name} gets no answer, and will ask again: ${messageOf(error)}`);
    this.outage = messageOf(error);
  }
}
