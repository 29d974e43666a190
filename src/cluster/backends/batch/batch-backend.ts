import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { BatchSite } from "../../../batch/description.js";
import type { EndSign } from "../../../batch/job-belief.js";
import { explainEnds, type EndedJob } from "../../../batch/outcome.js";
import { NEVER_ANSWERED, Poller } from "../../../batch/poller.js";
import { hasPrologueFailed } from "../../../batch/prologue.js";
import { saveScript } from "../../../batch/script.js";
import type { JobOutcome, JobSelection, SubmitResult } from "../../../batch/system.js";
import { messageOf, type BatchpoolError } from "../../../common/errors.js";
import { absolutePath } from "../../../common/paths.js";
import { logTail } from "../../../host/log-tail.js";
import type { PoolSettings } from "../../options.js";
import type { Backend, BackendHost, PoolBackend } from "../backend.js";
import { awaitEpilogues } from "./epilogues.js";
import { describeWorkerJob, jobLogTail, scriptName } from "./worker-job.js";

const DEFAULT_MAXIMUM_JOBS = 100;
/** How long `close` waits for the batch system at each step, before it leaves the rest to the guardian. */
const CLOSE_STEP_MS = 4000;

/** Starts jobs through a batch system. */
export class BatchBackend implements Backend {
  cancelsFirst = false;
  readonly #site: BatchSite;
  readonly #host: BackendHost;
  readonly #settingsOf: (options: object) => PoolSettings;
  readonly #poller: Poller;
  readonly #submitting = new Set<Promise<SubmitResult>>();
  /** The jobs that were accepted after `close` began. Absent until then. */
  #lateIds?: string[];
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
    this.#poller = new Poller(site.system, { selection: () => this.#selection(), minimumMs: pollIntervalMs });
    this.#poller.on("answer", (answer) => {
      if (!this.#isAnswering) host.notify("The batch system answers again.");
      this.#isAnswering = true;
      this.#isAdopting = false;
      host.onAnswer(answer);
    });
    this.#poller.on("failure", ({ message }, askedAt) => {
      if (this.#isAnswering && !this.#lateIds) {
        const outlook = this.#poller.hasAnswered
          ? "Running work goes on."
          : `${NEVER_ANSWERED} Work goes on without it.`;
        host.notify(`The batch system does not answer. ${outlook} ${message}`);
      }
      this.#isAnswering = false;
      host.onQueryFailed(askedAt);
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
        return await this.#submit(scriptPath, tag, job.config.jobArray ? count : undefined);
      },
      inspect: (job, asksRecords) => this.#inspect(job, logPath(job.id), asksRecords),
      explain: async (job) => {
        const outcome = await this.#outcome(job);
        const path = logPath(job.id);
        return { outcome, logPath: path, logTail: path && (await jobLogTail(this.#site.description, path, job.id)) };
      },
    };
  }

  cancel(ids: readonly string[]): Promise<void> {
    return this.#site.system.cancel(ids);
  }

  async adopt(): Promise<void> {
    this.#isAdopting = true;
    this.#host.guard({ system: this.#site.system.toJSON(), isSubmitting: false });
    // The poller reports a failure itself, and asks again.
    await this.#poller.poll().catch(() => undefined);
    this.pollSoon();
  }

  pollSoon(): void {
    this.#poller.pollSoon();
  }

  async close(ids: readonly string[], idsInEpilogue: readonly string[]): Promise<boolean> {
    this.#poller.stop();
    const lateIds: string[] = [];
    this.#lateIds = lateIds;
    await Promise.race([Promise.all(this.#submitting), sleep(CLOSE_STEP_MS, undefined, { ref: false })]);
    const isComplete = !this.#mayHaveUnknownJobs;
    const spared = new Set(this.cancelsFirst ? idsInEpilogue : []);
    let failure = await this.#tryToCancel([...ids.filter((id) => !spared.has(id)), ...lateIds]);
    if (spared.size > 0) {
      await awaitEpilogues(this.#site.system, [...spared], (message) => this.#host.notify(message));
      // This also cancels the jobs that seem to have ended, since one may have been requeued.
      failure = (await this.#tryToCancel([...spared])) ?? failure;
    }
    if (failure) this.#host.notify(`The jobs may not be cancelled yet. A background process keeps trying. ${failure}`);
    return isComplete && !failure;
  }

  /** Cancels the jobs within a time limit, and gives what went wrong, if anything. */
  #tryToCancel(ids: readonly string[]): Promise<string | undefined> {
    return Promise.race([
      this.cancel(ids).then(() => undefined, messageOf),
      sleep(CLOSE_STEP_MS, "The batch system is slow to answer.", { ref: false }),
    ]);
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

  async #submit(scriptPath: string, tag: string, arraySize: number | undefined): Promise<SubmitResult> {
    const { system, cwd } = this.#site;
    // Tell the guardian first, so that it looks for this job if the driver dies during the submission.
    this.#host.guard({ system: system.toJSON(), isSubmitting: true });
    const submission = system.submit({ scriptPath, tag, arraySize, cwd }).then((result) => {
      this.#submitting.delete(submission);
      if (result.status === "accepted") this.#lateIds?.push(...result.ids);
      this.#hadUnclearReply ||= result.status === "uncertain";
      this.#host.guard({ system: system.toJSON(), isSubmitting: this.#mayHaveUnknownJobs });
      return result;
    });
    this.#submitting.add(submission);
    return await submission;
  }

  async #inspect(job: EndedJob, logPath: string | undefined, asksRecords: boolean): Promise<EndSign> {
    const log = logPath === undefined ? undefined : await logTail(logPath);
    if (log !== undefined && hasPrologueFailed(log)) return "certain";
    const isRecorded = asksRecords && (await this.#outcome(job)).result !== "unknown";
    if (!isRecorded) return "none";
    return log === undefined ? "possible" : "likely";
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
