import type { OwnSettings } from "../../protocol/messages.js";
import type { Need } from "../../protocol/resources.js";
import type { AppliedSettings } from "./state.js";

/** Gives `earlier`, or refers to its parts, where they are equal: thousands of tasks may each come with a copy. */
export function applySettings(own: OwnSettings, earlier: AppliedSettings | undefined): AppliedSettings {
  const { need, timeoutMs, durationMs } = own;
  const needKey = keyOfNeed(need);
  if (needKey !== earlier?.needKey) return { need, needKey, timeoutMs, durationMs };
  const isEqual = timeoutMs === earlier.timeoutMs && durationMs === earlier.durationMs;
  return isEqual ? earlier : { ...earlier, timeoutMs, durationMs };
}

function keyOfNeed({ cores, memoryBytes, gpus, resources }: Need): string {
  return JSON.stringify([cores, memoryBytes, gpus, Object.entries(resources).sort()]);
}
