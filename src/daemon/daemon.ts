// A project's shared scheduler: one cluster runtime, which holds the project's lease until it is idle or told to stop.
import { existsSync } from "node:fs";
import { ClusterRuntime } from "../cluster/runtime.js";
import { keepDebuggerClosed } from "../common/debugger.js";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { formatDuration } from "../common/units.js";
import { startHeartbeat } from "../host/heartbeat.js";
import { IdleClock } from "./idle-clock.js";
import { LeaseFile, type Lease, type LeaseStatus } from "./lease.js";
import { describeWorkerSource, type DaemonPlan } from "./plan.js";
import { prepareProject, type Project } from "./project.js";
import { answerQuestion, type SchedulerStatus } from "./questions.js";
import { prepareTakeover, type Takeover } from "./takeover.js";

const CHECK_EVERY_MS = 500;

export interface DaemonOptions {
  project: Project;
  plan: DaemonPlan;
  idleTimeoutMs?: number;
  /** The number of the latest lease, whose daemon was found to be gone. The new daemon claims the next number. */
  previousLeaseNumber: number;
  logPath?: string;
}

/** Runs this process as the project's scheduler until it ends. Gives false at once if another process was first. */
export async function runDaemon(options: DaemonOptions, onReady: (connectionFile: string) => void): Promise<boolean> {
  prepareProject(options.project);
  process.chdir(options.project.root);
  const previous = new LeaseFile(options.project, options.previousLeaseNumber);
  const takeover = await prepareTakeover(options.plan, previous.read());
  const leaseFile = previous.next();
  // Made first, since it checks the options: a daemon that cannot start must not displace the previous lease.
  const daemon = new Daemon(options, leaseFile, takeover);
  if (!leaseFile.claim(takeover.lease)) return false;
  await daemon.run(onReady);
  return true;
}

class Daemon {
  readonly #options: DaemonOptions;
  readonly #leaseFile: LeaseFile;
  readonly #takeover: Takeover;
  readonly #runtime: ClusterRuntime;
  readonly #idleClock: IdleClock;
  readonly #startedAt = Date.now();
  #lease: Lease;
  /** Why the pool has stopped, while it has. */
  #poolFailure?: Error;

  constructor(options: DaemonOptions, leaseFile: LeaseFile, takeover: Takeover) {
    this.#options = options;
    this.#leaseFile = leaseFile;
    this.#takeover = takeover;
    this.#lease = takeover.lease;
    this.#idleClock = new IdleClock(options.idleTimeoutMs);
    this.#runtime = new ClusterRuntime(takeover.definition, {
      title: "Shared scheduler",
      successorMs: takeover.successorMs,
      answer: (question) => this.#answer(question),
    });
    this.#runtime.events
      .on("jobSubmitted", ({ id }) => log(`Job ${id} is queued.`))
      .on("jobEnded", ({ id, state }) => log(`Job ${id} has ended (${state}).`))
      .on("workerLeft", ({ host }, reason) => log(`A worker on ${host} has left (${reason}).`))
      .on("workerJoined", ({ host }) => {
        this.#poolFailure = undefined;
        log(`A worker on ${host} has joined.`);
      })
      .on("poolStopped", (_pool, error) => {
        this.#poolFailure = error;
      });
  }

  async run(onReady: (connectionFile: string) => void): Promise<void> {
    const runtime = this.#runtime;
    const closed = new Promise<void>((resolve) => runtime.events.once("close", resolve));
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => this.#stop(`it got ${signal}`));
    keepDebuggerClosed();
    const stopLeaseHeartbeat = startHeartbeat(this.#leaseFile.path);
    // The guardian of a dead predecessor leaves the jobs alone once it sees that the connection file was touched.
    const stopConnectionHeartbeat = startHeartbeat(runtime.connectionFile);
    const checks = setInterval(() => this.#checkWhetherToStop(), CHECK_EVERY_MS);
    try {
      await this.#start();
      onReady(runtime.connectionFile);
      await closed;
      // This gives the reason if the cluster has closed by itself. Otherwise `#stop` has one already.
      this.#stop(`its cluster closed. ${messageOf(runtime.closedBy).replace(/\.$/, "")}`);
    } catch (error) {
      this.#stop("it could not start");
      throw error;
    } finally {
      await runtime.close();
      clearInterval(checks);
      stopLeaseHeartbeat();
      stopConnectionHeartbeat();
      this.#recordStopping({ state: "ended" });
    }
  }

  async #start(): Promise<void> {
    await this.#takeover.takeOver(this.#runtime);
    await this.#setGoal();
    if (this.#lease.state !== "starting") {
      throw new BatchpoolError("CLOSED", `The scheduler stopped while starting, because ${this.#lease.reason}.`);
    }
    this.#lease = { ...this.#lease, state: "running" };
    this.#leaseFile.write(this.#lease);
    this.#idleClock.expectClient();
    log(`Started on ${this.#lease.holder.host}, with workers from ${describeWorkerSource(this.#options.plan)}.`);
  }

  /** Asks for the jobs of the plan. That also makes a stopped pool try again. */
  #setGoal(): Promise<void> {
    const { jobs, adapt } = this.#options.plan;
    this.#poolFailure = undefined;
    if (adapt) return this.#runtime.defaultPool.adapt(adapt);
    if (jobs !== undefined) return this.#runtime.defaultPool.scale({ jobs });
    return this.#runtime.startWithDefaultJobs();
  }

  #checkWhetherToStop(): void {
    let leaseStatus: LeaseStatus;
    try {
      leaseStatus = this.#leaseFile.status();
    } catch {
      return; // Shared file systems have outages, and the work goes on.
    }
    if (leaseStatus === "superseded") {
      log("Another scheduler took this one for dead, and has its jobs now.");
      process.exit(1);
    }
    if (leaseStatus === "stop requested") this.#stop("`batchpool stop` asked it to");
    if (this.#lease.state !== "running") return;
    if (leaseStatus === "deleted" || !existsSync(this.#runtime.connectionFile)) this.#stop("its files were deleted");
    if (this.#idleClock.leftMs(this.#runtime.load()) === 0) {
      this.#stop(`it had no client and no task for ${formatDuration(this.#idleClock.timeoutMs)}`);
    }
  }

  /** Only the first call counts. `reason` follows the word "because". */
  #stop(reason: string): void {
    if (this.#lease.reason !== undefined) return;
    log(`Stopping, because ${reason}.`);
    this.#recordStopping({ state: "stopping", reason });
    void this.#runtime.close();
  }

  /** Stopping must not depend on the disk. If the lease cannot be written, others still see that this process has gone. */
  #recordStopping(changes: Partial<Lease>): void {
    this.#lease = { ...this.#lease, ...changes };
    try {
      if (existsSync(this.#leaseFile.path)) this.#leaseFile.write(this.#lease);
    } catch (error) {
      log(messageOf(error));
    }
  }

  #answer(question: string): unknown {
    if (this.#lease.state !== "running") throw new Error(`It is ${this.#lease.state}.`);
    return answerQuestion(question, {
      status: () => this.#status(),
      dashboard: async () => ({ ...this.#status(), dashboardUrl: await this.#runtime.dashboard() }),
      use: ({ idleTimeoutMs }) => {
        this.#idleClock.expectClient(idleTimeoutMs);
        // The user may have mended what stopped the pool. If not, the client's tasks fail with the cause.
        if (this.#poolFailure) this.#setGoal().catch(() => undefined);
        return null;
      },
    });
  }

  #status(): SchedulerStatus {
    const { connectionFile, jobs, workers } = this.#runtime;
    const load = this.#runtime.load();
    const running = workers.reduce((sum, worker) => sum + worker.running, 0);
    return {
      host: this.#lease.holder.host,
      pid: this.#lease.holder.pid,
      version: VERSION,
      startedAt: this.#startedAt,
      connectionFile,
      logPath: this.#options.logPath,
      workersFrom: describeWorkerSource(this.#options.plan),
      idleTimeoutMs: this.#idleClock.timeoutMs,
      endsInMs: this.#idleClock.leftMs(load),
      failure: this.#poolFailure?.message,
      clients: load.clients,
      tasks: {
        running,
        waiting: Math.max(0, load.unfinished - running),
        completed: load.completed,
        failed: load.failed,
      },
      jobs: jobs.toSorted((a, b) => a.id.localeCompare(b.id, "en", { numeric: true })),
      workers,
    };
  }
}

function log(message: string): void {
  notify(`${new Date().toISOString()} ${message}`);
}
