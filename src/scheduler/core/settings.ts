import type { OwnSettings } from "../../protocol/messages.js";
import type { Need } from "../../protocol/resources.js";
import type { AppliedSettings, Placement, TaskQueue } from "./state.js";
import { LARGER_WORKER } from "./tuning.js";

/** Gives `earlier`, or refers to its parts, where they are equal: thousands of tasks may each come with a copy. */
export function applySettings(own: OwnSettings, earlier: AppliedSettings | undefined): AppliedSettings {
  const { need, timeoutMs, durationMs } = own;
  const needKey = keyOfNeed(need);
  if (needKey !== earlier?.needKey) return { need, needKey, timeoutMs, durationMs };
  const isEqual = timeoutMs === earlier.timeoutMs && durationMs === earlier.durationMs;
  return isEqual ? earlier : { ...earlier, timeoutMs, durationMs };
}

/** A queue's need, which differs from the stated one after some of its tasks' failures. */
export function placedNeed(
  { need, needKey }: AppliedSettings,
  placement: Placement,
): Pick<TaskQueue, "need" | "needKey"> {
  const { isIsolated, reservedBytes, outgrownBytes } = placement;
  const memoryBytes = Math.max(need.memoryBytes, Math.ceil(LARGER_WORKER * outgrownBytes));
  return {
    need: outgrownBytes > 0 ? { ...need, memoryBytes } : need,
    needKey: isIsolated || reservedBytes > 0 ? `${isIsolated} ${reservedBytes} ${needKey}` : needKey,
  };
}

function keyOfNeed({ cores, memoryBytes, gpus, resources, ranks, nodes }: Need): string {
  return JSON.stringify([cores, memoryBytes, gpus, Object.entries(resources).sort(), ranks, nodes]);
}
