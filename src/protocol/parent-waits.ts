import type { ToClient } from "./messages.js";

/**
 * Whether a task that awaits its own client may go on after this message. It is sent such a message only while it has
 * its cores. The others must pass at any time, since a child may be blocked until they are answered.
 */
export function letsParentGoOn({ type }: ToClient): boolean {
  return type === "settled" || type === "taskStatus" || type === "workers" || type === "stopped";
}
