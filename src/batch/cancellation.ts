// Cancels our jobs and no others, whatever the status command does.
//
// The queue                        The job is
// lists it with our tag            cancelled, also if we never learnt its id
// lists its id without our tag     cancelled if `whoseJob` finds that it is ours
// omits it, or does not answer     cancelled by id and name, on a system that checks both. On any other it is
//                                  cancelled by id, unless that is so old that it may be another job's
import { BatchpoolError, messageOf } from "../common/errors.js";
import { groupBy } from "../common/group.js";
import { settlesWithin } from "../common/timer.js";
import { canIdBeReused, isIdBeyondDoubt, isNew, whoseJob, type OwnJob, type Owner } from "./own-job.js";
import type { BatchSystem, JobStatus } from "./system.js";

/**
 * How long to wait for the status command, before jobs are cancelled without its answer. A job whose id may be another's
 * waits for it all the same: a name proves little, since every run of a script gives its jobs the same one.
 */
const PATIENCE_MS = 3000;

export interface CancellationOrder extends Omit<Owner, "now"> {
  jobs: readonly OwnJob[];
  /** Cancel only `jobs`. By default, every job with the tag prefix is to go. */
  sparesOthers?: boolean;
  /** Hears of jobs that were left alone, although they may be ours. */
  notify: (message: string) => void;
  onProgress?: () => void;
}

export interface CancellationReport {
  /** The jobs that were in the queue, or without its answer may have been, and that have been cancelled. */
  cancelled: string[];
  /** The jobs that may still be there, and why. */
  remaining: string[];
  failure?: unknown;
  /** Why the queue could not be searched for jobs whose ids we do not know, if it could not. */
  queryFailure?: unknown;
}

/** Never rejects. */
export function cancelOwnJobs(system: BatchSystem, order: CancellationOrder): Promise<CancellationReport> {
  return new Cancellation(system, order).run();
}

/** Tells the user how to cancel these jobs. The text ends with a command, on a line of its own. */
export function howToCancel(system: BatchSystem, ids: readonly string[]): string {
  const commands = system.cancelCommands?.(ids);
  if (!commands) return `Cancel these jobs with your batch system's own command: ${ids.join(" ")}`;
  return `To cancel them yourself, run:\n  ${commands.join("\nor:\n  ")}`;
}

/** Says what may remain after a cancellation, and what to do about it. Gives nothing if all is known to have gone. */
export function describeRemains(system: BatchSystem, report: CancellationReport): string | undefined {
  const { cancelled, remaining, failure, queryFailure } = report;
  if (remaining.length > 0) return `${messageOf(failure)}\n${howToCancel(system, remaining)}`;
  if (queryFailure === undefined) return undefined;
  const problem = `The queue could not be searched for them. ${messageOf(queryFailure)}`;
  if (cancelled.length === 0) return problem;
  return `${problem}\nThe known jobs were cancelled, but nothing confirms it. ${howToCancel(system, cancelled)}`;
}

/** Without the adapter no command can be spelt, but the user can still be told which jobs to look for. */
export function describeMissingAdapter(tagPrefix: string, jobs: readonly OwnJob[], cause: unknown): string {
  const ids = jobs.map(({ id }) => ` ${id}`).join("");
  return `Cannot load the batch system's adapter, to cancel the jobs${ids} tagged ${tagPrefix}*: ${messageOf(cause)}`;
}

class Cancellation {
  readonly #system: BatchSystem;
  readonly #order: CancellationOrder;
  readonly #owner: Owner;
  readonly #cancelled = new Set<string>();
  /** The jobs that could not be cancelled, each with the cause. */
  readonly #failures = new Map<string, unknown>();
  /** The jobs that the cancel command has taken by id alone, and that need no second try. */
  readonly #cancelledById = new Set<string>();
  #queryFailure?: unknown;

  constructor(system: BatchSystem, order: CancellationOrder) {
    this.#system = system;
    this.#order = order;
    this.#owner = { tagPrefix: order.tagPrefix, trustsNewIds: order.trustsNewIds, now: Date.now() };
  }

  async run(): Promise<CancellationReport> {
    const { jobs, sparesOthers } = this.#order;
    const answer = this.#query();
    const isPrompt = await settlesWithin(PATIENCE_MS, answer);
    const early = new Set(isPrompt ? [] : jobs.filter((job) => isIdBeyondDoubt(job, this.#owner)));
    await this.#cancelUnlisted([...early]);
    if (!isPrompt && sparesOthers && this.#cancelled.size === jobs.length) return this.#report();

    const listing = await answer;
    const rest = jobs.filter((job) => !early.has(job));
    if (listing) {
      await this.#cancel(this.#chooseListed(listing));
      const listedIds = new Set(listing.map(({ id }) => id));
      await this.#cancelUnlisted(rest.filter(({ id }) => !listedIds.has(id)));
      // Nearly always, a job that the queue omits had ended by itself.
      for (const id of this.#cancelled) {
        if (!listedIds.has(id)) this.#cancelled.delete(id);
      }
    } else {
      await this.#cancelUnlisted(rest);
      const tooOld = jobs.filter(({ id }) => !this.#cancelled.has(id) && !this.#failures.has(id));
      for (const { id } of tooOld) this.#failures.set(id, idsTooOld(this.#queryFailure));
    }
    return this.#report();
  }

  async #query(): Promise<JobStatus[] | undefined> {
    const { jobs, tagPrefix, sparesOthers } = this.#order;
    try {
      return await this.#system.query({ ids: jobs.map(({ id }) => id), tagPrefixes: sparesOthers ? [] : [tagPrefix] });
    } catch (error) {
      this.#queryFailure = error;
      return undefined;
    }
  }

  /** The ids of the listed jobs that are ours, and are still to be cancelled. */
  #chooseListed(listing: readonly JobStatus[]): string[] {
    const jobs = new Map(this.#order.jobs.map((job) => [job.id, job]));
    const ours = [];
    const doubtful = [];
    for (const listed of listing) {
      if (listed.phase === "ended" || this.#cancelledById.has(listed.id)) continue;
      const job = jobs.get(listed.id);
      if (!job && this.#order.sparesOthers) continue;
      // A job whose id we do not know was selected by its tag.
      const ownership = job ? whoseJob(listed, job, this.#owner) : "ours";
      if (ownership === "ours") ours.push(listed.id);
      if (ownership === "doubtful") doubtful.push(listed.id);
    }
    if (doubtful.length > 0) {
      this.#order.notify(
        `These jobs were left alone, because they do not look like those that were submitted under their ids: ` +
          `${doubtful.join(", ")}. Look at them first. ${howToCancel(this.#system, doubtful)}`,
      );
    }
    return ours;
  }

  async #cancelUnlisted(jobs: readonly OwnJob[]): Promise<void> {
    const canCheckNames = this.#system.cancelsByName && !this.#order.sparesOthers;
    const nameToCheck = (job: OwnJob): string | undefined =>
      canCheckNames && !isNew(job, this.#owner) ? job.name : undefined;
    for (const [name, group] of groupBy(jobs, nameToCheck)) {
      const safe = name === undefined ? group.filter((job) => !canIdBeReused(job, this.#owner.now)) : group;
      const ids = safe.map(({ id }) => id);
      await this.#cancel(ids, name);
    }
  }

  async #cancel(ids: string[], name?: string): Promise<void> {
    if (ids.length === 0) return;
    try {
      await this.#system.cancel(ids, { name, onProgress: this.#order.onProgress });
    } catch (error) {
      for (const id of ids) this.#failures.set(id, error);
      return;
    }
    for (const id of ids) {
      this.#failures.delete(id);
      this.#cancelled.add(id);
      if (name === undefined) this.#cancelledById.add(id);
    }
  }

  #report(): CancellationReport {
    const [failure] = this.#failures.values();
    const remaining = [...this.#failures.keys()];
    return { cancelled: [...this.#cancelled], remaining, failure, queryFailure: this.#queryFailure };
  }
}

function idsTooOld(queryFailure: unknown): BatchpoolError {
  const problem = "The jobs' ids are old enough to be other jobs' by now, and the queue does not say whose they are.";
  return new BatchpoolError("COMMAND_FAILED", `${problem} ${messageOf(queryFailure)}`, { cause: queryFailure });
}
