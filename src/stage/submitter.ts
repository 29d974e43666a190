import { mkdir } from "node:fs/promises";
import { hostname } from "node:os";
import { join } from "node:path";
import type { PollAnswer } from "../batch/poller.js";
import { renderScript } from "../batch/script.js";
import type { SubmitResult } from "../batch/system.js";
import type { BatchpoolError } from "../common/errors.js";
import { readIfPresent, replaceFile } from "../host/files.js";
import { notify } from "../common/notify.js";
import { hasEndedByPid } from "../host/process-identity.js";
import { UNSUBMITTED, type Claim, type StageJobRecord, type StageJournal, type NewEntry } from "./journal.js";
import { arrayDirectory, jobFiles, writeManifest } from "./manifest.js";
import { shapeOf, type PreparedStage } from "./prepare.js";

/** Slurm's default limit. */
const MAX_ARRAY_SIZE = 1000;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;
/** How long a submission with no reply must stay out of the queue before we believe that it was never queued. */
const SETTLE_MS = 3000;
/** Longer than any submit command may take. */
const ABANDONED_MS = 180_000;

/** Submits a stage's jobs in order, as fast as the site's limits let it. */
export class StageSubmitter {
  /** Why jobs are being held back. */
  obstacle?: string;
  readonly #stage: PreparedStage;
  readonly #journal: StageJournal;
  readonly #shapes: string[];
  /** Every job before this one is submitted or has ended. */
  #cursor = 0;
  #arraySize = MAX_ARRAY_SIZE;
  #retry = { at: 0, pauseMs: FIRST_RETRY_MS };
  #unansweredTag?: string;
  #missing?: { tag: string; since: number };

  constructor(stage: PreparedStage, journal: StageJournal) {
    this.#stage = stage;
    this.#journal = journal;
    this.#shapes = stage.manifest.arrays ? journal.jobs.map(shapeOf) : [];
  }

  get isDone(): boolean {
    const { jobs } = this.#journal;
    while (jobs[this.#cursor] && !isWaiting(jobs[this.#cursor]!)) this.#cursor++;
    return this.#cursor === jobs.length;
  }

  /** A job has ended, so a limit may have room again. */
  wake(): void {
    this.#retry = { at: 0, pauseMs: FIRST_RETRY_MS };
  }

  /** Submits up to `room` jobs. Stops at a refusal, which ends that job, and gives it. */
  async submit(room: number): Promise<BatchpoolError | undefined> {
    const journal = this.#journal;
    while (Date.now() >= this.#retry.at && (await journal.add(() => this.#nextClaim(room)))) {
      const { tag, jobs } = journal.claim!;
      const result = await this.#send(
        tag,
        jobs.map((index) => journal.jobs[index]!),
      );
      this.#saveSystem();
      const close = (entry: NewEntry): Promise<boolean> =>
        journal.add(() => (journal.claim?.tag === tag ? entry : undefined));
      if (result.status === "accepted") {
        await close({ type: "submitted", ids: result.ids });
        // We were stopped for so long that another process gave up on this submission.
        const doubles = result.ids.filter((id, at) => journal.jobs[jobs[at]!]?.id !== id);
        if (doubles.length > 0) await this.#stage.system.cancel(doubles);
        room -= jobs.length;
        this.#arraySize = Math.min(2 * this.#arraySize, MAX_ARRAY_SIZE);
        continue;
      }
      const reason = result.error.message;
      if (result.status === "uncertain") {
        this.#unansweredTag = tag;
        this.#holdBack(reason);
      } else if (jobs.length > 1) {
        await close({ type: "withdrawn" });
        this.#arraySize = jobs.length >> 1;
      } else if (result.status === "limited") {
        await close({ type: "withdrawn" });
        this.#holdBack(reason);
      } else {
        const end = { status: "failed", state: UNSUBMITTED, exitCode: null, signal: null, reason } as const;
        await close({ type: "ended", jobs: jobs.map((job) => ({ job, ...end })) });
        return result.error;
      }
    }
    return undefined;
  }

  /** Finds out what became of a submission whose reply was lost, or whose process died. */
  async settle(claim: Claim, { jobs, askedAt }: PollAnswer): Promise<void> {
    const { tag } = claim;
    const listed = [...jobs.values()].filter((job) => job.tag === tag);
    const idOfElement = new Map(listed.map(({ arrayIndex = 1, id }) => [arrayIndex, id]));
    const ids: (string | null)[] = [];
    for (const [at, index] of claim.jobs.entries()) {
      const files = jobFiles(this.#stage.directory, this.#journal.jobs[index]!.name);
      ids.push(idOfElement.get(at + 1) ?? (await readIfPresent(files.id))?.trim() ?? null);
    }

    const isLeft =
      this.#unansweredTag === tag ||
      hasEndedByPid(claim.host, claim.pid, claim.at) ||
      askedAt > claim.at + ABANDONED_MS;
    if (isLeft && this.#missing?.tag !== tag) this.#missing = { tag, since: Date.now() };
    const hasSettled = this.#missing?.tag === tag && askedAt > this.#missing.since + SETTLE_MS;
    if (ids.includes(null) && !hasSettled) return;
    const entry: NewEntry = ids.some(Boolean) ? { type: "submitted", ids } : { type: "withdrawn" };
    await this.#journal.add(() => (this.#journal.claim?.tag === tag ? entry : undefined));
  }

  #nextClaim(room: number): NewEntry | undefined {
    const { jobs, claim, length } = this.#journal;
    if (claim || room < 1 || this.isDone) return undefined;
    const size = this.#stage.manifest.arrays ? Math.min(room, this.#arraySize) : 1;
    const chosen = [];
    for (let at = this.#cursor; at < jobs.length && chosen.length < size; at++) {
      if (isWaiting(jobs[at]!) && this.#shapes[at] === this.#shapes[this.#cursor]) chosen.push(at);
    }
    const tag = `${this.#stage.manifest.tagPrefix}${length + 1}`;
    return { type: "submitting", jobs: chosen, tag, host: hostname(), pid: process.pid };
  }

  async #send(tag: string, jobs: StageJobRecord[]): Promise<SubmitResult> {
    const { directory, manifest, system } = this.#stage;
    const [first, ...others] = jobs as [StageJobRecord, ...StageJobRecord[]];
    if (others.length === 0) return system.submit({ scriptPath: jobFiles(directory, first.name).script, tag });

    const arrays = arrayDirectory(directory);
    const request = { ...first.request, array: true, log: { beforeId: `${arrays}/`, afterId: ".log" } };
    const data = {
      arrayIndex: system.syntax.arrayIndex,
      directories: jobs.map(({ name }) => jobFiles(directory, name).directory),
    };
    const { text } = renderScript("stage-array", system, request, manifest.arrays ?? {}, data);
    const scriptPath = join(arrays, `${tag}.sh`);
    await mkdir(arrays, { recursive: true });
    replaceFile(scriptPath, text, 0o755);
    return system.submit({ scriptPath, tag, arraySize: jobs.length });
  }

  /** An adapter can learn from a submission where its jobs are, and the next process must know too. */
  #saveSystem(): void {
    const { directory, manifest, system } = this.#stage;
    if (JSON.stringify(system) === JSON.stringify(manifest.system)) return;
    manifest.system = system.toJSON();
    writeManifest(directory, manifest);
  }

  #holdBack(reason: string): void {
    const { manifest, system } = this.#stage;
    if (!this.obstacle && system.name !== "local") notify(`Stage ${manifest.name} will try again. ${reason}`);
    this.obstacle = reason;
    const { pauseMs } = this.#retry;
    this.#retry = { at: Date.now() + pauseMs, pauseMs: Math.min(2 * pauseMs, LAST_RETRY_MS) };
  }
}

const isWaiting = ({ id, end }: StageJobRecord): boolean => id === undefined && !end;
