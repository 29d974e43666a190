// How much may be on its way to a client. ZeroMQ's own queues have no limit, so these bound the memory of every hop.
//
// - A stream's results. The scheduler counts the bytes that it delivers, and the client tells it what has been
//   `consumed`. While too much is unconsumed, the scheduler holds the stream's tasks back, except for the next few that
//   the consumer needs. Each batch that is already out ends early when its results fill its share.
// - Forwarded output. The client answers with `outputTaken` once its reader has it, and the scheduler passes that on to
//   the worker. A worker with too much unanswered stops reading the runners' pipes, which blocks the tasks that print.
//   Tasks that print less than a pipe holds would never block, so the scheduler also holds back new ones.
// - Messages of tasks. The client answers with `messagesTaken` when `onMessage` is through, and the scheduler passes that
//   on. A worker stops reading from a runner whose task has too much unanswered, which blocks that task in `send`.
import { KiB, MiB } from "../common/units.js";
import { totalBytes, type Outcome } from "../values/types.js";

/** These three add up to the 256 MiB that the manual promises for a stream. */
export const STREAM_BYTES = {
  /** A stream takes no more items from its source while its items and results come to this much. */
  readAhead: 128 * MiB,
  /** The scheduler holds a stream's tasks back while its unconsumed results come to this much. */
  results: 96 * MiB,
  /** What the batches that are out at that moment may still bring, together. */
  batches: 32 * MiB,
};

/** The forwarded output of one client that its reader has not taken. */
export const OUTPUT_BYTES = {
  /** From one worker, before that blocks the tasks that print. */
  perWorker: MiB,
  /** From all workers, before the scheduler holds back tasks that forward their output. */
  perClient: 8 * MiB,
};

/** The weight of one task's messages that `onMessage` has not taken, before that blocks the task. */
export const MESSAGE_BYTES_PER_TASK = 256 * KiB;
/** About what the driver needs to keep any message waiting. */
const MESSAGE_OVERHEAD_BYTES = 256;

export function weightOfMessage(value: Outcome): number {
  return MESSAGE_OVERHEAD_BYTES + totalBytes(value);
}
