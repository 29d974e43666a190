import { existsSync } from "node:fs";
import { keepDebuggerClosed } from "../common/debugger.js";
import { BatchpoolError, messageOf } from "../common/errors.js";
import { notify } from "../common/notify.js";
import { VERSION } from "../common/package.js";
import { formatDuration } from "../common/units.js";
import { ClusterRuntime } from "../cluster/runtime.js";
import { IdleClock } from "./idle-clock.js";
import { LeaseFile, type Lease } from "./lease.js";
import { describeSource, type Plan } from "./plan.js";
import { startHeartbeat } from "../host/liveness.js";
import { prepareProject, type Project } from "./project.js";
import type { DaemonRequest, SchedulerStatus } from "./questions.js";
import { prepareTakeover, type Takeover } from "./takeover.js";

const REVIEW_MS = 500;

export interface DaemonOrder {
  project: Project;
  plan: Plan;
  idleTimeoutMs?: number;
  /** The number of the lease that was found to be free. */
  follows: number;
  logPath?: string;
}

/** Runs this process as the project's scheduler until it ends. Gives false at once if another process was first. */
export async function runDaemon(order: DaemonOrder, onReady: (connectionFile: string) => void): Promise<boolean> {
  prepareProject(order.project);
  process.chdir(order.project.root);
  const previous = new LeaseFile(order.project, order.follows);
  const takeover = prepareTakeover(order.plan, previous.read());
  const file = previous.next();
  // Made first, since it checks the options: a daemon that cannot start must not displace the previous lease.
  const daemon = new Daemon(order, file, takeover);
  if (!file.claim(takeover.lease)) return false;
  await daemon.run(onReady);
  return true;
}

class Daemon {
  readonly #cluster: ClusterRuntime;
  readonly #idle: IdleClock;
  readonly #startedAt = Date.now();
  #lease: Lease;
  #failure?: Error;

  constructor(
    private readonly order: DaemonOrder,
    private readonly file: LeaseFile,
    private readonly succession: Takeover,
  ) {
    this.#cluster = new ClusterRuntime(succession.definition, {
      title: "Shared scheduler",
      successorMs: succession.successorMs,
      answer: (question) => this.#answer(JSON.parse(question) as DaemonRequest),
    });
    this.#lease = succession.lease;
    this.#idle = new IdleClock(order.idleTimeoutMs);
    this.#cluster.events
      .on("poolStopped", (_, error) => (this.#failure = error))
      .on("jobSubmitted", ({ id }) => log(`Job ${id} is queued.`))
      .on("jobEnded", ({ id, state }) => log(`Job ${id} has ended (${state}).`))
      .on("workerLeft", ({ host }, reason) => log(`A worker on ${host} has left (${reason}).`))
      .on("workerJoined", ({ host }) => {
        this.#failure = undefined;
        log(`A worker on ${host} has joined.`);
      });
  }

  async run(onReady: (connectionFile: string) => void): Promise<void> {
    const cluster = this.#cluster;
    const closed = new Promise<void>((resolve) => cluster.events.once("close", resolve));
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => this.#stop(`it got ${signal}`));
    keepDebuggerClosed();
    // A predecessor's guardian takes a touched connection file to mean that its jobs are in good hands.
    const stopBeats = [startHeartbeat(this.file.path), startHeartbeat(cluster.connectionFile)];
    const reviews = setInterval(() => this.#review(), REVIEW_MS);
    try {
      await this.succession.takeOver(cluster);
      await this.#pursuePlan();
      if (this.#lease.state === "starting") this.file.write((this.#lease = { ...this.#lease, state: "running" }));
      else throw new BatchpoolError("CLOSED", `The scheduler stopped while starting, because ${this.#lease.reason}.`);
      this.#idle.expectClient();
      log(`Started on ${this.#lease.holder.host}, with workers from ${describeSource(this.order.plan)}.`);
      onReady(cluster.connectionFile);
      await closed;
      // A cluster that has closed by itself rejects with the cause.
      await cluster.start().catch((cause) => this.#stop(`its cluster closed. ${messageOf(cause).replace(/\.$/, "")}`));
    } catch (error) {
      this.#stop("it could not start");
      throw error;
    } finally {
      await cluster.close();
      clearInterval(reviews);
      stopBeats.forEach((stop) => stop());
      this.#record({ state: "ended" });
    }
  }

  #pursuePlan(): Promise<void> {
    const { jobs, adapt } = this.order.plan;
    this.#failure = undefined;
    if (adapt) return this.#cluster.defaultPool.adapt(adapt);
    return jobs === undefined ? this.#cluster.startWithDefaultJobs() : this.#cluster.defaultPool.scale({ jobs });
  }

  #review(): void {
    let standing;
    try {
      standing = this.file.standing();
    } catch {
      return; // Shared file systems have outages, and the work goes on.
    }
    if (standing === "superseded") {
      log("Another scheduler took this one for dead, and has its jobs now.");
      process.exit(1);
    }
    if (standing === "stop requested") this.#stop("`batchpool stop` asked it to");
    if (this.#lease.state !== "running") return;
    if (standing === "deleted" || !existsSync(this.#cluster.connectionFile)) this.#stop("its files were deleted");
    if (this.#idle.leftMs(this.#cluster.load()) === 0) {
      this.#stop(`it had no client and no task for ${formatDuration(this.#idle.timeoutMs)}`);
    }
  }

  #stop(reason: string): void {
    if (this.#lease.reason !== undefined) return;
    log(`Stopping, because ${reason}.`);
    this.#record({ state: "stopping", reason });
    void this.#cluster.close();
  }

  /** Stopping must not depend on the disk. A later process sees that the holder has gone. */
  #record(changes: Partial<Lease>): void {
    this.#lease = { ...this.#lease, ...changes };
    try {
      if (existsSync(this.file.path)) this.file.write(this.#lease);
    } catch (error) {
      log(messageOf(error));
    }
  }

  async #answer(question: DaemonRequest): Promise<unknown> {
    if (this.#lease.state !== "running") throw new Error(`It is ${this.#lease.state}.`);
    if (question.type === "status") return this.#status();
    if (question.type === "dashboard") return { ...this.#status(), dashboardUrl: await this.#cluster.dashboard() };
    if (question.type !== "use") return null;
    this.#idle.expectClient(question.idleTimeoutMs);
    // The user may have mended what stopped the pool. If not, the client's tasks fail with the cause.
    if (this.#failure) this.#pursuePlan().catch(() => undefined);
    return null;
  }

  #status(): SchedulerStatus {
    const { connectionFile, jobs, workers } = this.#cluster;
    const load = this.#cluster.load();
    const running = workers.reduce((sum, worker) => sum + worker.running, 0);
    const { host, pid } = this.#lease.holder;
    return {
      ...{ host, pid, version: VERSION, startedAt: this.#startedAt, connectionFile, logPath: this.order.logPath },
      workersFrom: describeSource(this.order.plan),
      idleTimeoutMs: this.#idle.timeoutMs,
      endsInMs: this.#idle.leftMs(load),
      failure: this.#failure?.message,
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
