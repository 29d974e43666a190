import type { FromClient, FromWorker, RunnerContext, WorkerHello } from "../../protocol/messages.js";
import type { JobView, Load, PoolCapacity } from "../../protocol/views.js";
import { onClientJoined, onClientLeft, onClientMessage } from "./clients.js";
import { dispatch } from "./dispatch.js";
import { obstacleTo } from "./fit.js";
import { splitOff } from "./task-ranges.js";
import { Instructions } from "./instructions.js";
import { loadOf } from "./load.js";
import { onOffer } from "./pools.js";
import { allQueues } from "./queues.js";
import { discard } from "./references.js";
import { onReport } from "./reports.js";
import { State, type Queue, type WorkerState } from "./state.js";
import { fail } from "./tasks.js";
import { dismiss, drainWorker, onWorkerJoined, onWorkerLeft, setEnd } from "./workers.js";

/**
 * The task state machine. It touches no socket, timer, file or process: events go in with the time, and `decide`
 * gives what to send and do. Peers are numbered by the caller, and a number is never used twice.
 * A handler throws `ProtocolError` for a message that breaks the rules, and the caller then ends that peer.
 */
export class Scheduler {
  readonly state = new State();

  onClientJoined(id: number, context: RunnerContext): void {
    onClientJoined(this.state, id, context);
  }

  onClientMessage(id: number, message: FromClient): void {
    const client = this.state.clients.get(id);
    if (client !== undefined) onClientMessage(this.state, client, message);
  }

  onWorkerJoined(id: number, hello: WorkerHello, now: number): void {
    onWorkerJoined(this.state, id, hello, now);
  }

  onWorkerMessage(id: number, message: FromWorker, now: number): void {
    const { state } = this;
    const worker = state.workers.get(id);
    if (message.type === "output") {
      if (state.clients.has(message.client)) state.instructions.tellClient(message.client, message);
    } else if (worker === undefined) {
      if (message.type === "report") discard(state, message.outcomes);
    } else if (message.type === "leaving") {
      onWorkerLeft(state, worker, message.reason, now);
    } else {
      onReport(state, worker, message, now);
      if (worker.isDraining && worker.lanes.size === 0) dismiss(state, worker, "drained", now);
    }
  }

  /** A client or a worker is gone. */
  onDisconnected(id: number, now: number): void {
    const [client, worker] = [this.state.clients.get(id), this.state.workers.get(id)];
    if (client !== undefined) onClientLeft(this.state, client);
    if (worker !== undefined) onWorkerLeft(this.state, worker, "lost", now, true);
  }

  setPools(offers: PoolCapacity[]): void {
    onOffer(this.state, offers);
  }

  drain(jobId: string, now: number): void {
    this.state.drainingJobs.add(jobId);
    for (const worker of this.workersOf(jobId)) drainWorker(this.state, worker, now);
    this.state.hasSupplyChanged = true;
  }

  stopDraining(): void {
    this.state.drainingJobs.clear();
    for (const worker of this.state.workers.values()) worker.isDraining = false;
  }

  drop(jobId: string, now: number): void {
    this.state.jobEnds.delete(jobId);
    this.state.drainingJobs.delete(jobId);
    for (const worker of this.workersOf(jobId)) dismiss(this.state, worker, "lost", now);
  }

  setJobEnd(jobId: string, endsAt: number, now: number): void {
    this.state.jobEnds.set(jobId, endsAt);
    for (const worker of this.workersOf(jobId)) setEnd(this.state, worker, endsAt, now);
  }

  publishJobs(jobs: JobView[]): void {
    this.state.jobs = jobs;
    this.state.isStatusStale = true;
  }

  load(now: number): Load {
    return loadOf(this.state, now);
  }

  /** Hands out what can run now, and gives all that is to be done since the last call. */
  decide(now: number): Instructions {
    const { state } = this;
    let checked = state.hasSupplyChanged ? this.failStrandedTasks(now) : [];
    dispatch(state, now);
    // New tasks that have found no worker. Or it has dismissed one, which may have been the last hope of some.
    if (state.hasSupplyChanged || state.uncheckedQueues.size > 0) checked = checked.concat(this.failStrandedTasks(now));
    const { instructions } = state;
    instructions.hasNewDemand = checked.some((queue) => queue.waiting > 0);
    if (state.isStatusStale) {
      state.isStatusStale = false;
      const status = { type: "status", workers: state.workers.size, slots: state.slots, jobs: state.jobs } as const;
      for (const id of state.clients.keys()) instructions.tellClient(id, status);
    }
    state.instructions = new Instructions();
    return instructions;
  }

  private failStrandedTasks(now: number): Queue[] {
    const { state } = this;
    const checked = [...(state.hasSupplyChanged ? allQueues(state) : state.uncheckedQueues)];
    state.hasSupplyChanged = false;
    state.uncheckedQueues.clear();
    for (const queue of checked) {
      const obstacle = obstacleTo(state, queue);
      if (obstacle === undefined) continue;
      for (let task; (task = queue.backlog.peek());) {
        splitOff(task, 0);
        fail(state, task, obstacle, now);
      }
      // Those still on a worker may come back.
      if (queue.assigned > 0) state.uncheckedQueues.add(queue);
    }
    return checked;
  }

  private workersOf(jobId: string): WorkerState[] {
    return [...(this.state.workersByJob.get(jobId) ?? [])];
  }
}
