import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { BatchSite } from "../../../batch/description.js";
import type { EndSign, QueueAnswer } from "../../../batch/job-belief.js";
import { explainEnds, type EndedJob } from "../../../batch/outcome.js";
import { NEVER_ANSWERED, Poller } from "../../../batch/poller.js";
import { hasPrologueFailed } from "../../../batch/prologue.js";
import { saveScript } from "../../../batch/script.js";
import type { JobOutcome, JobSelection, JobSubmission, SubmitResult } from "../../../batch/system.js";
import type { BatchpoolError } from "../../../common/errors.js";
import { absolutePath } from "../../../common/paths.js";
import { settlesWithin } from "../../../common/timer.js";
import { logTail } from "../../../host/log-tail.js";
import type { PoolSettings } from "../../options.js";
import type { Backend, BackendHost, PoolBackend } from "../backend.js";
import { cancelAtClose, CLOSE_STEP_MS } from "./closing.js";
import { JobLedger } from "./job-ledger.js";
import { describeWorkerJob, jobLogTail, scriptName, systemLogPath } from "./worker-job.js";

const DEFAULT_MAXIMUM_JOBS = 100;

/** Starts jobs through a batch system. */
export class BatchBackend implements Backend {
  cancelsFirst = false;
  readonly #site: BatchSite;
  readonly #host: BackendHost;
  readonly #settingsOf: (options: object) => PoolSettings;
  readonly #poller: Poller;
  readonly #submitting = new Set<Promise<SubmitResult>>();
  readonly #ledger: JobLedger;
  /** For each pool, where a job of that pool has its log. */
  readonly #logFinders: ((id: string) => string | undefined)[] = [];
  /** The tags of the submissions that had no clear reply, until the queue shows them. */
  readonly #unseenTags = new Set<string>();
  #isClosing = false;
  #hadUnclearReply = false;
  #isAdopting = false;
  #isAnswering = true;
  /** The jobs that have ended in this turn of the event loop, and the one query that will explain them all. */
  #explaining?: { jobs: EndedJob[]; outcomes: Promise<Map<string, JobOutcome>> };

  constructor(
    site: BatchSite,
    host: BackendHost,
    settingsOf: (options: object) => PoolSettings,
    pollIntervalMs: number | undefined,
  ) {
    this.#site = site;
    this.#host = host;
    this.#settingsOf = settingsOf;
    this.#ledger = new JobLedger(host.tagPrefix);
    this.#poller = new Poller(site.system, { selection: () => this.#selection(), minimumMs: pollIntervalMs });
    this.#poller.on("answer", (answer) => {
      if (!this.#isAnswering) host.notify("The batch system answers again.");
      this.#isAnswering = true;
      this.#isAdopting = false;
      host.onAnswer(answer);
      this.#updateLedger(answer);
    });
    this.#poller.on("failure", ({ message }, askedAt) => {
      if (this.#isAnswering && !this.#isClosing) {
        const outlook = this.#poller.hasAnswered
          ? "Running work goes on."
          : `${NEVER_ANSWERED} Work goes on without it.`;
        host.notify(`The batch system does not answer. ${outlook} ${message}`);
      }
      this.#isAnswering = false;
      host.onQueryFailed(askedAt);
      this.#updateLedger({ jobs: new Map(), askedAt });
    });
  }

  definePool(name: string, options: object): PoolBackend {
    const settings = this.#settingsOf(options);
    const job = describeWorkerJob(this.#site, this.#host, name, settings);
    if (settings.jobScriptEpilogue?.length) this.cancelsFirst = true;
    const logPath = (id: string): string | undefined => {
      const path = job.script.logPath(id);
      return path && absolutePath(path, this.#site.cwd);
    };
    const foundLogPath = (id: string, node?: string): string | undefined =>
      logPath(id) ?? this.#site.description.findLog?.(job.script.header, { id, node }, this.#site.cwd);
    this.#logFinders.push(foundLogPath);
    const savedScripts = new Set<string>();
    return {
      config: job.config,
      script: job.script.text,
      maximumJobs: DEFAULT_MAXIMUM_JOBS,
      logPath,
      submit: async (tag, count, avoidedNodes) => {
        const scriptPath = join(this.#host.directory, scriptName(name, avoidedNodes));
        try {
          // During a long run, the user may have deleted the log directory.
          if (!savedScripts.has(scriptPath) || !existsSync(job.logDirectory)) {
            saveScript(scriptPath, job.textAvoiding(avoidedNodes), job.logDirectory);
            savedScripts.add(scriptPath);
          }
        } catch (error) {
          return { status: "refused", error: error as BatchpoolError };
        }
        const arraySize = job.config.jobArray ? count : undefined;
        return await this.#submit({ scriptPath, tag, jobTag: settings.jobTag, arraySize });
      },
      inspect: (job, asksRecords) => this.#inspect(job, foundLogPath(job.id), asksRecords),
      explain: async (job, awaitsRecord) => {
        const outcome = await (awaitsRecord ? this.#awaitedOutcome(job) : this.#outcome(job));
        const path = foundLogPath(job.id, outcome.node);
        return { outcome, logPath: path, logTail: path && (await jobLogTail(this.#site.description, path, job.id)) };
      },
    };
  }

  async cancel(ids: readonly string[]): Promise<void> {
    await this.#site.system.cancel(ids);
    this.#ledger.onCancelled(ids);
  }

  async adopt(): Promise<void> {
    this.#isAdopting = true;
    this.#guard();
    // The poller reports a failure itself, and asks again.
    await this.#poller.poll().catch(() => undefined);
    this.pollSoon();
  }

  pollSoon(): void {
    this.#poller.pollSoon();
  }

  async close(ids: readonly string[], idsInEpilogue: readonly string[]): Promise<boolean> {
    this.#poller.stop();
    this.#isClosing = true;
    const liveIds = new Set(ids);
    // A cancelled job may have been judged to have ended since the last query, which is when the ledger was updated.
    this.#ledger.forgetCancelled(liveIds);
    const lostIds = new Set([...this.#ledger.jobs().keys()].filter((id) => !liveIds.has(id)));
    await settlesWithin(CLOSE_STEP_MS, Promise.all(this.#submitting));
    const mayHaveUnknownJobs = this.#mayHaveUnknownJobs;
    const areCancelled = await cancelAtClose({
      system: this.#site.system,
      tagPrefix: this.#host.tagPrefix,
      ledger: this.#ledger,
      lostIds,
      sparedIds: new Set(this.cancelsFirst ? idsInEpilogue : []),
      hasSignOfEnd: (id) => this.#hasSignOfEnd(id),
      mayHaveUnknownJobs,
      notify: (message) => this.#host.notify(message),
    });
    if (this.#unseenTags.size > 0) this.#host.notify(describeUnseen(this.#unseenTags.size));
    const areJobsGone = areCancelled && !mayHaveUnknownJobs;
    if (!areJobsGone) this.#guard();
    return areJobsGone;
  }

  /** Says how to cancel the jobs, should this process die now. */
  #guard(isSubmitting = this.#mayHaveUnknownJobs): void {
    this.#host.guard({ system: this.#site.system.toJSON(), jobs: this.#ledger.jobs(), isSubmitting });
  }

  #updateLedger({ jobs, askedAt }: QueueAnswer): void {
    if (this.#isClosing) return;
    for (const { tag = "" } of jobs.values()) this.#unseenTags.delete(tag);
    this.#ledger.onListed(jobs.values(), Date.now());
    this.#ledger.keepOnly([...this.#host.jobIds(), ...this.#host.writtenOffJobIds()], askedAt);
    this.#guard();
  }

  /** Whether a job that we do not know of may be in the queue, or yet appear there. */
  get #mayHaveUnknownJobs(): boolean {
    return this.#submitting.size > 0 || this.#hadUnclearReply || this.#isAdopting;
  }

  #selection(): JobSelection {
    const ids = [...this.#host.jobIds(), ...this.#host.writtenOffJobIds()];
    const mayHaveJobs = ids.length > 0 || this.#hadUnclearReply || this.#isAdopting;
    return mayHaveJobs ? { ids, tagPrefixes: [this.#host.tagPrefix] } : {};
  }

  async #submit(job: JobSubmission): Promise<SubmitResult> {
    const { system, cwd } = this.#site;
    // Tell the guardian first, so that it looks for this job if the driver dies during the submission.
    this.#guard(true);
    const submission = system.submit({ ...job, cwd }).then((result) => {
      this.#submitting.delete(submission);
      if (result.status === "accepted") {
        for (const id of result.ids)
          this.#ledger.add({ id, name: result.name, script: job.scriptPath, knownAt: Date.now() });
      }
      if (isUnclear(result)) {
        this.#hadUnclearReply = true;
        this.#unseenTags.add(job.tag);
      }
      this.#guard();
      return result;
    });
    this.#submitting.add(submission);
    return await submission;
  }

  async #inspect(job: EndedJob, logPath: string | undefined, asksRecords: boolean): Promise<EndSign> {
    const log = logPath === undefined ? undefined : await logTail(logPath);
    if (log !== undefined && hasPrologueFailed(log)) return "certain";
    // The system copies its own log to its place when the job has ended, unless the site has it written there directly.
    const systemLog = logPath && systemLogPath(this.#site.description, logPath, job.id);
    if (systemLog && (await logTail(systemLog)) !== undefined) return "likely";
    const isRecorded = asksRecords && (await this.#outcome(job)).result !== "unknown";
    if (!isRecorded) return "none";
    return log === undefined ? "possible" : "likely";
  }

  async #hasSignOfEnd(id: string): Promise<boolean> {
    // A record of an earlier end than this is of an older job with the id.
    const job = { id, submittedAt: this.#ledger.knownAt(id) };
    const logPaths = new Set(this.#logFinders.map((findLog) => findLog(id)));
    const signs = await Promise.all([...logPaths].map((path) => this.#inspect(job, path, true)));
    return signs.some((sign) => sign !== "none");
  }

  /** Asks once more, if the system writes its records late. */
  async #awaitedOutcome(job: EndedJob): Promise<JobOutcome> {
    const outcome = await this.#outcome(job);
    const { recordsLagMs } = this.#site.system;
    if (outcome.result !== "unknown" || !recordsLagMs) return outcome;
    await sleep(recordsLagMs, undefined, { ref: false });
    return this.#isClosing ? outcome : await this.#outcome(job);
  }

  /** Jobs that end together are explained by one command. */
  async #outcome(job: EndedJob): Promise<JobOutcome> {
    if (!this.#explaining) {
      const jobs: EndedJob[] = [];
      const outcomes = Promise.resolve().then(() => {
        this.#explaining = undefined;
        return explainEnds(this.#site.system, jobs);
      });
      this.#explaining = { jobs, outcomes };
    }
    this.#explaining.jobs.push(job);
    return (await this.#explaining.outcomes).get(job.id)!;
  }
}

function isUnclear(result: SubmitResult): boolean {
  return result.status === "uncertain" || (result.status === "refused" && result.isUnconfirmed === true);
}

function describeUnseen(count: number): string {
  const submissions = count === 1 ? "A submission" : `${count} submissions`;
  return (
    `${submissions} had no clear reply. Any job that was queued is cancelled if the queue shows its tag. ` +
    "Where a site replaces the tag, such a job remains: look in the queue, and see the option `jobTag`."
  );
}
