import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdir, readdir, readFile } from "node:fs/promises";
import { availableParallelism, devNull } from "node:os";
import { join } from "node:path";
import { BatchpoolError, codeOf, messageOf } from "../../../common/errors.js";
import { replaceFile } from "../../../host/files.js";
import { programPath } from "../../../common/package.js";
import { identifyProcess } from "../../../host/process-identity.js";
import { isSelected } from "../../command-line-system.js";
import { isGpuDeviceVariable, withoutVariables } from "../../environment.js";
import { readDirectives, valueOf } from "../../header.js";
import { outcomesOf } from "../../outcome.js";
import { spellLogPath } from "../../request.js";
import type * as Batch from "../../system.js";
import {
  isSupervised,
  jobPath,
  readJob,
  readOutcome,
  requestCancel,
  type JobLaunch,
  type SpooledJob,
} from "./spool.js";

export const LOCAL_SYSTEM = "local";

/** Jobs often wait for files or each other, so even a small machine runs a few at once. */
const MIN_CORES = 4;

/** Only the walltime, the logs and the cores mean anything here. The rest of a request is let through unused. */
const LOCAL_SYNTAX: Batch.ScriptSyntax = {
  prefix: "#LOCAL",
  directives: ({ cores = 1, ntasks = 1, walltimeSeconds, log, errorLog = log }) => [
    `cores=${cores * ntasks}`,
    ...(walltimeSeconds ? [`seconds=${walltimeSeconds}`] : []),
    ...(log && errorLog ? [`stdout=${spellLogPath(log, "")}`, `stderr=${spellLogPath(errorLog, "")}`] : []),
  ],
  parse: (directive) => {
    const [, option = directive, value] = /^(\w+)=(.*)$/s.exec(directive) ?? [];
    return [{ option, value }];
  },
  logPath: (header) => valueOf(header, "stderr"),
  jobId: () => "$BATCHPOOL_JOB_ID",
};

type LocalJob = Batch.JobStatus & { cores: number };

/** Runs job scripts on this machine, as many at once as it has cores for. Its queue is the directory `spool`. */
export class LocalAdapter implements Batch.BatchSystem {
  readonly name = LOCAL_SYSTEM;
  readonly syntax = LOCAL_SYNTAX;
  readonly #spool: string;
  readonly #cleanEnvironment: () => NodeJS.ProcessEnv;
  /** Jobs that have ended are never read twice. */
  readonly #ended = new Map<string, LocalJob>();
  /** The jobs whose supervisor was found dead, which can take seconds to find out. */
  readonly #unsupervised = new Set<string>();

  constructor(spool: string, cleanEnvironment: () => NodeJS.ProcessEnv) {
    this.#spool = spool;
    this.#cleanEnvironment = cleanEnvironment;
  }

  async submit({ scriptPath, tag, cwd }: Batch.JobSubmission): Promise<Batch.SubmitResult> {
    const fail = (status: Batch.SubmitFailure, why: string): Batch.SubmitResult => {
      return { status, error: new BatchpoolError("SUBMIT_FAILED", `Could not start ${scriptPath}: ${why}`) };
    };
    try {
      const script = await readFile(scriptPath, "utf8");
      const header = readDirectives(this.syntax, script).flatMap((directive) => this.syntax.parse(directive));
      const cores = Number(valueOf(header, "cores") ?? 1);
      const busy = (await this.#jobs()).reduce((sum, job) => sum + (job.phase === "running" ? job.cores : 0), 0);
      if (busy > 0 && busy + cores > Math.max(MIN_CORES, availableParallelism())) {
        return fail("limited", "this machine's cores are in use.");
      }
      const id = await this.#newId();
      const launch: JobLaunch = {
        directory: join(this.#spool, id),
        command: [...script.slice(2, script.indexOf("\n")).trim().split(/\s+/), scriptPath],
        stdout: valueOf(header, "stdout") ?? devNull,
        stderr: valueOf(header, "stderr") ?? devNull,
        seconds: Number(valueOf(header, "seconds") ?? 0),
      };
      // If this process is in a job, local jobs share its node, and so must keep to its GPUs.
      const gpuDevices = withoutVariables(process.env, (name) => !isGpuDeviceVariable(name));
      const env = { ...this.#cleanEnvironment(), ...gpuDevices, BATCHPOOL_JOB_ID: id };
      const args = [programPath("local-job.js"), JSON.stringify(launch)];
      const supervisor = spawn(process.execPath, args, { cwd, env, detached: true, stdio: "ignore" });
      await once(supervisor, "spawn");
      supervisor.unref();
      const job: SpooledJob = { tag, cores, startedAt: Date.now(), ...identifyProcess(supervisor.pid!) };
      try {
        replaceFile(jobPath(launch.directory), JSON.stringify(job));
      } catch (error) {
        supervisor.kill(); // nobody could find this job
        throw error;
      }
      return { status: "accepted", ids: [id] };
    } catch (error) {
      return fail("refused", messageOf(error));
    }
  }

  async query(selection: Batch.JobSelection): Promise<Batch.JobStatus[]> {
    return (await this.#jobs()).filter(isSelected(selection));
  }

  async outcomes(ids: readonly string[]): Promise<Map<string, Batch.JobOutcome>> {
    return outcomesOf(await this.query({ ids }));
  }

  async cancel(ids: readonly string[], { pendingOnly }: Batch.JobCancelOptions = {}): Promise<void> {
    if (pendingOnly) return; // no job waits here
    for (const { id } of await this.query({ ids })) await requestCancel(join(this.#spool, id));
  }

  toJSON(): Batch.SystemSpec {
    return { name: this.name, settings: {} };
  }

  async #ids(): Promise<string[]> {
    await mkdir(this.#spool, { recursive: true });
    return (await readdir(this.#spool)).filter((name) => /^\d+$/.test(name));
  }

  async #newId(): Promise<string> {
    for (let id = (await this.#ids()).length + 1; ; id++) {
      try {
        await mkdir(join(this.#spool, String(id)));
        return String(id);
      } catch (error) {
        if (codeOf(error) !== "EEXIST") throw error;
      }
    }
  }

  /** Leaves out a job whose supervisor died before it could write the outcome. */
  async #jobs(): Promise<LocalJob[]> {
    const unfinished = [];
    for (const id of await this.#ids()) {
      if (this.#ended.has(id)) continue;
      const job = await readJob(join(this.#spool, id));
      if (!job) continue;
      await this.#noteOutcome(id, job);
      if (!this.#ended.has(id) && !this.#unsupervised.has(id)) unfinished.push({ id, job });
    }
    // All at once, since each may have to wait for a heartbeat.
    const running = await Promise.all(unfinished.map(({ id, job }) => this.#statusIfRunning(id, job)));
    const stillRunning = running.flatMap((status) => (status && !this.#ended.has(status.id) ? [status] : []));
    return [...this.#ended.values(), ...stillRunning];
  }

  async #statusIfRunning(id: string, job: SpooledJob): Promise<LocalJob | undefined> {
    const { tag, cores, startedAt } = job;
    if (await isSupervised(join(this.#spool, id), job)) {
      return { id, tag, cores, startedAt, phase: "running", state: "RUNNING" };
    }
    // A supervisor writes the outcome and then exits, which it may have done since the first look.
    await this.#noteOutcome(id, job);
    this.#unsupervised.add(id);
    return undefined;
  }

  async #noteOutcome(id: string, { tag, cores, startedAt }: SpooledJob): Promise<void> {
    const outcome = await readOutcome(join(this.#spool, id));
    if (outcome) this.#ended.set(id, { id, tag, cores, startedAt, phase: "ended", state: outcome.state, outcome });
  }
}
