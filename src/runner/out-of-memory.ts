// A task whose runner has survived, but one of whose programs the kernel has killed for memory.
import { BatchpoolError, type BatchpoolErrorOptions, type ErrorCode } from "../common/errors.js";
import { formatSize } from "../common/units.js";
import type { MemoryKill } from "../protocol/worker-messages.js";

/** No program grows large enough to be the kernel's choice in less time, so quicker work spares the worker a question. */
export const SHORTEST_KILLED_WORK_MS = 20;

/** The user sees this error only if no job has more memory. `more` says how the task failed, if it did. */
export function outOfMemoryError(
  code: ErrorCode,
  { name, host, jobId }: { name: string; host: string; jobId: string | undefined },
  { reachedBytes, limitBytes }: MemoryKill,
  { more, cause, details }: BatchpoolErrorOptions & { more?: string },
): BatchpoolError {
  const summary =
    `\`${name}\` ran out of memory on ${host}: a program was killed when the task had reached ` +
    `${formatSize(reachedBytes)} of the job's ${formatSize(limitBytes)}. ` +
    "Raise the cluster's `memory`, or add a pool that has more.";
  const message = more === undefined ? summary : `${summary}\n${more}`;
  return new BatchpoolError(code, message, {
    cause,
    details: { ...details, outOfMemory: true, reachedBytes, limitBytes, host, jobId },
  });
}
