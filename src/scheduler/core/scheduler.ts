// The scheduler's core decides which task runs on which worker. It is pure: events come in with the time, and `decide`
// returns what the server is to send and do. The data is declared in state.ts, and the constants in tuning.ts.
//
// A task's states. Every move is made in task-states.ts.
//
//   blocked ──▶ waiting ◀──▶ assigned ──▶ settled ──▶ forgotten
//
//   blocked    It lacks the outcome of a task that it depends on, or its client holds it.
//   waiting    It is in a queue: one client's tasks that can run on the same workers.
//   assigned   It is in a batch, sent to a lane: resources that are held for one queue (holds.ts). It waits again
//              if it is given back, is retried, or loses its worker.
//   settled    Its outcome is kept until the client has received it. A failure can also settle a task that never ran.
//   forgotten  Nothing of it is kept. A cancelled task, or a map's task with a small result, comes straight here.
//
// The events, and where each is handled.
//
//   a client joins, defines a group, cancels, leaves     clients.ts
//   a client submits tasks                               tasks.ts
//   a client lets a held task run, or settles it         held-tasks.ts
//   a client falls behind, or catches up                 back-pressure.ts
//   a worker joins, is drained, leaves                   workers.ts
//   a worker reports on a batch                          reports.ts, and failures.ts if a run went wrong
//   a worker says what its tasks use                     memory-use.ts, and packing.ts for what follows from that
//   a task is killed for memory                          memory-kills.ts, and lost-jobs.ts if its whole job is
//   a task sends a message, or saves its state           conversation.ts
//   a task submits tasks, and waits for them             children.ts, pauses.ts
//   an MPI task fails, or loses one of its nodes         wide-lanes.ts
//   the scaling policy describes its pools               pools.ts
//
// An event only updates the state. `decide` then fails the tasks that can never run (fit.ts), finds room for waiting
// tasks (dispatch.ts), sends them in batches (batches.ts), and recalls batches that are in the way (recall.ts). The
// scaling policy reads the result through `load` (views.ts), and the run's record through `takeHistory` (history.ts).
//
// A message that breaks the protocol throws `ProtocolError` before it has changed anything, so the caller can drop
// that peer and go on. Any other exception is a bug in here, and leaves a state that cannot be trusted.
import type { ClientHello, FromClient, WorkerHello } from "../../protocol/messages.js";
import type { TaskNews } from "../../protocol/task-history.js";
import type { TaskProgress } from "../../protocol/task-totals.js";
import type { FromWorker } from "../../protocol/worker-messages.js";
import type { JobEndCause, JobView, Load, PoolCapacity } from "../../protocol/views.js";
import { onOutput } from "./back-pressure.js";
import { warnOfConnectingTasks } from "./children.js";
import { endOrphanedClients, onClientJoined, onClientLeft, onClientMessage } from "./clients.js";
import { onSaved, onSent } from "./conversation.js";
import { dispatch } from "./dispatch.js";
import { endEndlessWaits } from "./endless-waits.js";
import { isTooCoarse, whyNeverRuns } from "./fit.js";
import { noteRunningTasks, progressOf } from "./history.js";
import { SchedulerInstructions } from "./instructions.js";
import { onJobVerdict } from "./lost-jobs.js";
import { endOutgrownTasks } from "./memory-kills.js";
import { onMemoryUse } from "./memory-use.js";
import { countMessagesToParents, pauseAndResumeLanes } from "./pauses.js";
import { PoolKnowledge } from "./pools.js";
import { discardOutcome } from "./references.js";
import { onReport } from "./reports.js";
import { spreadQueue } from "./spreading.js";
import { allQueues, rootOf, SchedulerState, type TaskQueue, type WorkerState } from "./state.js";
import { refineQueue } from "./task-states.js";
import { failWaitingTasks } from "./tasks.js";
import { loadOf, statusOf } from "./views.js";
import { isWide, onReportOfWideLane, onStillHere } from "./wide-lanes.js";
import {
  dismissDrainedWorkersOf,
  dismissWorker,
  drainWorker,
  onJobEndKnown,
  onWorkerEnding,
  onWorkerJoined,
  onWorkerLeft,
} from "./workers.js";

/** The caller gives each client and each worker a number, and never uses a number twice. */
export class Scheduler {
  readonly state = new SchedulerState();

  onClientJoined(id: number, hello: Omit<ClientHello, "type" | "version">): void {
    onClientJoined(this.state, id, hello);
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
      onOutput(state, id, message);
    } else if (message.type === "moduleChanged") {
      if (state.clients.has(message.client)) state.instructions.tellClient(message.client, message);
    } else if (message.type === "notice") {
      const client = state.clients.get(message.client);
      if (client !== undefined) state.instructions.tellClient(rootOf(client).id, message);
    } else if (message.type === "sent") {
      onSent(state, id, message);
    } else if (message.type === "saved") {
      onSaved(state, id, message, now);
    } else if (worker === undefined) {
      // The worker has been dismissed, and its tasks have gone to others.
      if (message.type === "report") discardOutcome(state, message.outcomes);
    } else if (message.type === "memoryUse") {
      onMemoryUse(state, worker, message, now);
    } else if (message.type === "ending") {
      onWorkerEnding(state, worker, now);
    } else if (message.type === "leaving") {
      onWorkerLeft(state, worker, message.reason, now);
    } else if (message.type === "failed") {
      onWorkerLeft(state, worker, { bug: message.problem }, now);
    } else if (message.type === "stillHere") {
      const lane = onStillHere(state, worker, message.batch, now);
      if (lane !== undefined) dismissDrainedWorkersOf(state, lane, now);
    } else if (message.type === "report") {
      const lane = worker.batches.get(message.batch)?.lane;
      if (lane !== undefined && isWide(lane)) onReportOfWideLane(state, lane, message, now);
      else onReport(state, worker, message, now);
      if (lane !== undefined) dismissDrainedWorkersOf(state, lane, now);
    }
  }

  /** The connection to a client or a worker has closed. */
  onDisconnected(id: number, now: number): void {
    const client = this.state.clients.get(id);
    if (client !== undefined) onClientLeft(this.state, client);
    const worker = this.state.workers.get(id);
    if (worker !== undefined) onWorkerLeft(this.state, worker, worker.isEnding ? "signal" : "vanished", now);
  }

  /** Says which workers the pools could bring. What has been learned of each pool is kept. */
  setPools(capacities: PoolCapacity[]): void {
    const { pools } = this.state;
    for (const capacity of capacities) {
      const pool = pools.find(({ name }) => name === capacity.name);
      if (pool === undefined) pools.push(new PoolKnowledge(capacity));
      else pool.onCapacityChanged(capacity);
    }
    this.state.mustCheckAllQueues = true;
  }

  /** The job's workers take nothing new, finish what they have, and leave. So does one that joins later. */
  drain(jobId: string, now: number): void {
    this.state.drainingJobs.add(jobId);
    for (const worker of this.#workersOf(jobId)) drainWorker(this.state, worker, now);
    this.state.mustCheckAllQueues = true;
  }

  stopDraining(): void {
    this.state.drainingJobs.clear();
    for (const worker of this.state.workers.values()) worker.isDraining = worker.isEnding;
  }

  /** The job is over, or back in the queue. Its tasks run again. */
  drop(jobId: string, now: number): void {
    this.state.jobEnds.delete(jobId);
    this.state.drainingJobs.delete(jobId);
    for (const worker of this.#workersOf(jobId)) dismissWorker(this.state, worker, "lost", now);
  }

  /** Says why a job that lost a worker has ended. */
  setJobVerdict(jobId: string, verdict: JobEndCause): void {
    onJobVerdict(this.state, jobId, verdict);
  }

  /** Says when the batch system will end the job. */
  setJobEnd(jobId: string, endsAt: number, now: number): void {
    this.state.jobEnds.set(jobId, endsAt);
    for (const worker of this.#workersOf(jobId)) onJobEndKnown(this.state, worker, endsAt, now);
  }

  /** Sets the list of jobs that clients are shown. */
  publishJobs(jobs: JobView[]): void {
    this.state.jobs = jobs;
    this.state.isStatusStale = true;
  }

  load(now: number): Load {
    return loadOf(this.state, now);
  }

  progress(): TaskProgress {
    return progressOf(this.state);
  }

  /** Adds the tasks that have been running for a while to the history, unless they are in it. */
  noteRunningTasks(now: number): void {
    noteRunningTasks(this.state, now);
  }

  /** What the run's record is to be told, since the last call. */
  takeHistory(): { tasks: TaskNews[]; frames: Record<string, string>[] } {
    return { tasks: this.state.history.splice(0), frames: this.state.frames.splice(0) };
  }

  /** Hands out the tasks that can run now, and returns all that is to be done since the last call. */
  decide(now: number): SchedulerInstructions {
    const { state } = this;
    endOrphanedClients(state);
    const checkedBefore = state.mustCheckAllQueues ? this.#failHopelessTasks() : [];
    this.#refineUncheckedQueues();
    pauseAndResumeLanes(state, now);
    dispatch(state, now);
    // A new queue needs its check only if tasks are left waiting in it. Also, `dispatch` may have dismissed the only
    // worker that some waiting tasks fit.
    const checkedAfter = this.#failHopelessTasks();
    this.#attendToParents(now);
    if (state.isStatusStale) this.#sendStatus();

    const { instructions } = state;
    instructions.hasNewDemand ||= checkedBefore.some(hasWaitingTasks) || checkedAfter.some(hasWaitingTasks);
    state.instructions = new SchedulerInstructions();
    return instructions;
  }

  #attendToParents(now: number): void {
    const { state } = this;
    // Children may have failed since the dispatch began.
    pauseAndResumeLanes(state, now);
    if (endEndlessWaits(state)) {
      pauseAndResumeLanes(state, now);
      // The tasks that have failed may have had workers reserved.
      dispatch(state, now);
    }
    countMessagesToParents(state);
    if (state.clientsInTasks.size > 0) warnOfConnectingTasks(state);
  }

  /** Checks the queues that are due for it, fails the tasks that can never run, and returns the checked queues. */
  #failHopelessTasks(): TaskQueue[] {
    const { state } = this;
    if (state.mustCheckAllQueues) {
      for (const queue of allQueues(state)) state.uncheckedQueues.add(queue);
      state.mustCheckAllQueues = false;
    }
    if (state.uncheckedQueues.size === 0) return [];
    this.#refineUncheckedQueues();
    const queues = [...state.uncheckedQueues];
    state.uncheckedQueues.clear();
    for (const queue of queues) {
      const reason = whyNeverRuns(state, queue);
      if (reason?.kind === "tooLong" && queue.waiting > 0) state.instructions.shortages.push({ kind: "tooLong" });
      if (reason?.kind === "outgrown") endOutgrownTasks(state, queue);
      else if (reason !== undefined) failWaitingTasks(state, queue, reason.errorFor);
      // Tasks that are still on a worker may be given back, and must then fail or be sorted too.
      const mustCheckAgain = reason !== undefined || isTooCoarse(state, queue);
      if (mustCheckAgain && queue.assigned > 0) state.uncheckedQueues.add(queue);
    }
    return queues;
  }

  /** The finer queues are unchecked too, so the loop comes to them in turn. */
  #refineUncheckedQueues(): void {
    const { state } = this;
    for (const queue of state.uncheckedQueues) {
      spreadQueue(state, queue);
      if (queue.rounding !== undefined && isTooCoarse(state, queue)) refineQueue(state, queue, queue.rounding);
    }
  }

  #sendStatus(): void {
    const { state } = this;
    state.isStatusStale = false;
    const status = statusOf(state);
    for (const id of state.clients.keys()) state.instructions.tellClient(id, status);
  }

  /** A copy, since the callers remove workers as they go. */
  #workersOf(jobId: string): WorkerState[] {
    return [...(this.state.workersByJob.get(jobId) ?? [])];
  }
}

function hasWaitingTasks(queue: TaskQueue): boolean {
  return queue.waiting > 0;
}
