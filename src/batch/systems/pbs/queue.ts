// Finds out the state of our jobs with few connections, however many jobs there are.
//
// qselect says which jobs exist, and qstat describes them: all together where it can, and otherwise a few in each query,
// while the others keep their last description. A job that qselect lists is alive, even if qstat, which some sites
// answer from a cache, does not know it.
import { BatchpoolError } from "../../../common/errors.js";
import { groupBy } from "../../../common/group.js";
import { isSelected } from "../../command-line-system.js";
import type { JobPhase, JobSelection, JobStatus } from "../../system.js";
import { Allowance } from "./allowance.js";
import { wholeJobOf } from "./ids.js";
import type { StatusCommands } from "./status-commands.js";

/** How long a search by tag waits for qstat to describe a new job, before it takes that job for somebody else's. */
const CACHE_LAG_MS = 120_000;

/** What was last found out about a job, or about an array. */
interface KnownJob {
  /** Empty if qstat has never described it, or if it is gone. */
  rows: JobStatus[];
  firstAskedAt: number;
  askedAt: number;
  /** Whether it was asked for alone because qselect did not list it. If it has rows, it is on another server. */
  isElsewhere?: boolean;
}

/** Here a `job` is the id of a job or of a whole array. */
export class PbsQueue {
  readonly #commands: StatusCommands;
  readonly #known = new Map<string, KnownJob>();
  /** Limits the descriptions that cost a connection each and that a query can do without. */
  readonly #updates = new Allowance(20, 2);
  readonly #acceptedTags: string[] = [];
  /** The tags and prefixes under which there may be jobs whose ids we do not have. */
  readonly #doubtfulTags = new Set<string>();

  constructor(commands: StatusCommands) {
    this.#commands = commands;
  }

  noteAccepted(tag: string, ids: readonly string[], isArray: boolean): void {
    this.#acceptedTags.push(tag);
    const rows = ids.map((id, at): JobStatus => {
      return { id, tag, arrayIndex: isArray ? at + 1 : undefined, phase: "pending", state: "Q" };
    });
    const now = performance.now();
    for (const [job, ofJob] of byJob(rows)) this.#known.set(job, { rows: ofJob, firstAskedAt: now, askedAt: now });
  }

  noteUncertain(tag: string): void {
    this.#doubtfulTags.add(tag);
  }

  /** The elements of an array that had not ended when it was last described. Nothing if it never was. */
  liveElements(job: string): string[] | undefined {
    const rows = this.#known.get(job)?.rows ?? [];
    return rows.length > 0 ? rows.filter(isLive).map(({ id }) => id) : undefined;
  }

  async query(selection: JobSelection): Promise<JobStatus[]> {
    const { ids = [], tagPrefixes = [] } = selection;
    const doubtful = tagPrefixes.filter((prefix) => ids.length === 0 || this.#mayHaveUnknownJobs(prefix));
    for (const prefix of doubtful) this.#doubtfulTags.add(prefix);
    const knownBefore = [...this.#known];
    const listed = await this.#commands.list();

    const isTagged = isSelected({ tagPrefixes });
    const tagged = knownBefore.filter(([, { rows }]) => rows.filter(isLive).some(isTagged)).map(([job]) => job);
    const ours = new Set([...ids.map(wholeJobOf), ...tagged]);
    // Only a job's description shows its tag. So a search has to describe the user's other jobs, but each only once.
    const isStranger = (job: string): boolean => !ours.has(job) && this.#isUndescribed(job);
    const strangers = doubtful.length > 0 ? [...listed].filter(isStranger) : [];
    const described = await this.#describe([...ours], strangers, listed);
    await this.#checkSearchIsComplete(strangers);
    for (const prefix of doubtful) this.#doubtfulTags.delete(prefix);

    for (const [job] of knownBefore) {
      const isOfUse = listed.has(job) || ours.has(job) || this.#isLiveElsewhere(job);
      if (!isOfUse) this.#known.delete(job);
    }
    const askedIds = groupBy(ids, wholeJobOf);
    const jobs = [...new Set([...ours, ...listed])];
    const rows = jobs.flatMap((job) => described.get(job) ?? this.#lastRows(job, listed, askedIds.get(job)));
    return rows.filter(isSelected(selection));
  }

  #mayHaveUnknownJobs(prefix: string): boolean {
    const hasPrefix = (tag: string): boolean => tag.startsWith(prefix);
    return !this.#acceptedTags.some(hasPrefix) || [...this.#doubtfulTags].some(hasPrefix);
  }

  /** Describes all of the strangers, and as many of our own jobs as is cheap. */
  async #describe(ours: string[], strangers: string[], listed: Set<string>): Promise<Map<string, JobStatus[]>> {
    const commands = this.#commands;
    const described = new Map<string, JobStatus[]>();
    const add = (rows: JobStatus[]): void => byJob(rows).forEach((ofJob, job) => described.set(job, ofJob));
    const isMissing = (job: string): boolean => !described.has(job);

    add(await commands.describeTogether([...ours, ...strangers]));
    const vanished = ours.filter((job) => isMissing(job) && !listed.has(job));
    add(await commands.describeTogether(vanished, { withHistory: true }));

    // Without a history, a job that has moved to another server is found only by asking for it alone.
    const isKnownToBeGone = (job: string): boolean => !listed.has(job) && this.#known.get(job)?.rows.length === 0;
    const mayBeFoundAlone = (job: string): boolean => isMissing(job) && !(commands.canGroup && listed.has(job));
    const updates = await this.#mostUrgent(
      ours.filter((job) => mayBeFoundAlone(job) && !isKnownToBeGone(job)),
      listed,
    );
    const singles = [...updates, ...strangers.filter(mayBeFoundAlone)];
    add(await commands.describeSingly(singles));

    const now = performance.now();
    const askedAlone = new Set(singles);
    for (const job of new Set([...described.keys(), ...singles, ...strangers])) {
      const before = this.#known.get(job);
      const lastRows = listed.has(job) ? before?.rows : undefined;
      this.#known.set(job, {
        rows: described.get(job) ?? lastRows ?? [],
        firstAskedAt: before?.firstAskedAt ?? now,
        askedAt: now,
        isElsewhere: askedAlone.has(job) && !listed.has(job),
      });
    }
    return described;
  }

  /** As many of these jobs as may be described now: those that have changed, and then those that have waited longest. */
  async #mostUrgent(jobs: string[], listed: Set<string>): Promise<string[]> {
    const room = this.#updates.available();
    this.#updates.spend(Math.min(room, jobs.length));
    if (jobs.length <= room || room === 0) return jobs.slice(0, room);

    const askedAt = (job: string): number => this.#known.get(job)?.askedAt ?? 0;
    const oldestFirst = jobs.toSorted((a, b) => askedAt(a) - askedAt(b));
    if (!jobs.some((job) => listed.has(job))) return oldestFirst.slice(0, room);
    const pending = await this.#commands.list("QHWT");
    const running = await this.#commands.list("RS");
    const hasChanged = (job: string): boolean => {
      const phases = this.#known.get(job)?.rows.map(({ phase }) => phase) ?? [];
      const was = (phase: JobPhase): boolean => phases.includes(phase);
      return pending.has(job) !== was("pending") || running.has(job) !== was("running");
    };
    // A job that has vanished is reported as gone anyway, so a listed one needs its description more.
    const changed = oldestFirst.filter((job) => listed.has(job) && hasChanged(job));
    return [...new Set([...changed, ...oldestFirst])].slice(0, room);
  }

  /** The rows of a job that this query did not describe. `ids` are those in it that the query asks about. */
  #lastRows(job: string, listed: Set<string>, ids = [job]): JobStatus[] {
    if (!listed.has(job) && !this.#isLiveElsewhere(job)) return [];
    const rows = this.#known.get(job)?.rows ?? [];
    return rows.length > 0 ? rows : ids.map((id) => ({ id, phase: "unknown", state: "listed" }));
  }

  #isLiveElsewhere(job: string): boolean {
    const known = this.#known.get(job);
    return known?.isElsewhere === true && known.rows.some(isLive);
  }

  /** Whether qstat has not described this job yet, and may still do so. */
  #isUndescribed(job: string): boolean {
    const known = this.#known.get(job);
    return !known || (known.rows.length === 0 && performance.now() - known.firstAskedAt < CACHE_LAG_MS);
  }

  /** A job that qstat does not know yet may have the tag. To leave it out would leak it, or have it submitted again. */
  async #checkSearchIsComplete(strangers: string[]): Promise<void> {
    const undescribed = strangers.filter((job) => this.#isUndescribed(job));
    if (undescribed.length === 0) return;
    // It may simply have ended between the two commands.
    const listed = await this.#commands.list();
    const job = undescribed.find((job) => listed.has(job));
    if (job === undefined) return;
    const message = `qselect lists job ${job}, but qstat does not know it yet, so it may be one of ours.`;
    throw new BatchpoolError("COMMAND_FAILED", message, { details: { jobId: job } });
  }
}

function byJob(rows: JobStatus[]): Map<string, JobStatus[]> {
  return groupBy(rows, ({ id }) => wholeJobOf(id));
}

function isLive({ phase }: JobStatus): boolean {
  return phase !== "ended";
}
