// What a worker sends to the scheduler after its hello. messages.ts says how messages are declared.
import * as v from "valibot";
import { chunkRequest } from "./chunk-messages.js";
import * as is from "./schemas.js";
import type { Usage } from "./usage.js";

const lastMoments = {
  /** The end of what the runner wrote to stderr during its last batch. */
  output: v.string(),
  /** Whether the runner had started up. */
  wasReady: v.boolean(),
};

const runnerEnd = v.variant("cause", [
  v.object({ cause: v.literal("exit"), code: v.number(), ...lastMoments }),
  v.object({ cause: v.literal("signal"), signal: v.string(), ...lastMoments }),
  // The report's `outOfMemory` says more.
  v.object({ cause: v.literal("outOfMemory") }),
  // No process was started, or it never got ready.
  v.object({ cause: v.literal("notStarted"), problem: v.string() }),
]);

/** How a runner process ended. */
export type RunnerEnd = v.InferOutput<typeof runnerEnd>;

const memoryKill = v.object({
  /**
   * - `kernel`: the job, or the node, had no memory left. Any of its processes may have used it up.
   * - `heap`: V8 met the limit that the worker had given it, which grows with the memory that the task holds.
   * - `fixedHeap`: V8 met a limit that the user has set.
   */
  cause: v.picklist(["kernel", "heap", "fixedHeap"]),
  /** The most that the runner and its programs were seen to use. They may have grown after the last look. */
  reachedBytes: is.count,
  /** For `kernel` the job's limit, and otherwise the memory for which the runner's heap was sized. */
  limitBytes: is.count,
});

/** How a task ended for want of memory. */
export type MemoryKill = v.InferOutput<typeof memoryKill>;

const speaker = v.object({ runner: is.count, batch: is.count, position: is.count });

/** The task that has sent or saved something. The scheduler gives this back in its answer. */
export type Speaker = v.InferOutput<typeof speaker>;

const fromWorker = v.variant("type", [
  // News of a batch. Positions count from its first task.
  v.object({
    type: v.literal("report"),
    batch: is.count,
    /** The position of the first of `outcomes`. */
    from: is.count,
    outcomes: is.outcomeList,
    /** How long the runner took, once it is through with the batch. */
    busyMs: v.optional(is.amount),
    /** The part of that which the last of `outcomes` took, if the runner has said so. */
    lastMs: v.optional(is.amount),
    /** How the runner ended while it ran the task that follows `outcomes`. */
    crash: v.optional(runnerEnd),
    /** Set in place of `crash` if that task was stopped because the job is ending. */
    isCutOff: v.optional(v.boolean()),
    /** Likewise if the worker has killed it, as the batch's `mayYield` allows. */
    hasYielded: v.optional(v.boolean()),
    /**
     * The task that crashed ran out of memory. With no `crash`, the last of `outcomes` did: a program that it had
     * started was killed. That outcome says so, and is for the task to end with if it cannot be given more.
     */
    outOfMemory: v.optional(memoryKill),
    /** The most that the runner and its programs used. A batch of a few milliseconds may repeat an earlier figure. */
    peakBytes: v.optional(is.count),
    /** The tasks from this position on are given back, not run. */
    returnFrom: v.optional(is.count),
    /** Those tasks are given back because the slot's present task is taking long. */
    isStalled: v.optional(v.boolean()),
  }),
  // A task has called `send`, or `save`. Either comes before the report on the task. A failure stands for a value that
  // could not be uploaded. Equal states have equal digests.
  v.object({ type: v.literal("sent"), ...speaker.entries, value: v.optional(is.outcome) }),
  v.object({
    type: v.literal("saved"),
    ...speaker.entries,
    value: v.optional(is.outcome),
    request: is.count,
    digest: v.string(),
  }),
  // What long-running batches use now and have used at most. It is sent when that has changed by much, and before the
  // worker leaves on a signal. `totalBytes` has the worker's own and its idle runners' too.
  v.object({
    type: v.literal("memoryUse"),
    batches: v.array(v.object({ batch: is.count, bytes: is.count, peakBytes: is.count })),
    totalBytes: is.count,
  }),
  // What a task has printed. The scheduler passes it on to the client.
  v.object({ type: v.literal("output"), client: is.count, stream: v.picklist(["stdout", "stderr"]), data: is.bytes }),
  // A module of a group has been edited since it was submitted. This comes before the outcomes that it concerns.
  v.object({
    type: v.literal("moduleChanged"),
    client: is.count,
    group: is.count,
    file: v.string(),
    /** The version that the group's tasks run. */
    runs: v.picklist(["submitted", "edited"]),
  }),
  // Something that a runner has to tell the user.
  v.object({ type: v.literal("notice"), client: is.count, text: v.string() }),
  // The worker is to get no more tasks: it stays after a signal only for their `grace`, or its memory is clogged.
  v.object({ type: v.literal("ending") }),
  // The answer to `areYouThere`, a moment later. Whatever has killed ranks on this node has then spared the worker.
  v.object({ type: v.literal("stillHere"), batch: is.count }),
  v.object({ type: v.literal("leaving"), reason: v.picklist(["walltime", "signal"]) }),
  // The worker ends because of a bug in batchpool. `problem` says so, with the stack.
  v.object({ type: v.literal("failed"), problem: v.string() }),
]);

const usageReport = v.object({
  type: v.literal("usage"),
  usage: v.object({
    cpuMs: is.amount,
    rssBytes: is.amount,
    peakBytes: is.amount,
    runnerPeakBytes: is.amount,
  } satisfies is.EntriesOf<Usage>),
});

export type FromWorker = v.InferOutput<typeof fromWorker>;
export type Report = Extract<FromWorker, { type: "report" }>;
export type Sent = Extract<FromWorker, { type: "sent" }>;
export type Saved = Extract<FromWorker, { type: "saved" }>;
export type RunnerNotice = Extract<FromWorker, { type: "notice" }>;
export type MemoryUse = Extract<FromWorker, { type: "memoryUse" }>;
export type Output = Extract<FromWorker, { type: "output" }>;
export type ModuleChanged = Extract<FromWorker, { type: "moduleChanged" }>;
export type UsageReport = v.InferOutput<typeof usageReport>;

/** All that a worker may send after its hello. */
export const workerMessageSchemas = [...fromWorker.options, usageReport, ...chunkRequest.options];
