import type { Span } from "../protocol/views.js";

/** The time in which tasks held their cores. The two figures come from different clocks, so they may disagree a little. */
export function workingMsOf({ busyMs, waitedMs = 0 }: Pick<Span, "busyMs" | "waitedMs">): number {
  return Math.max(0, busyMs - waitedMs);
}
