import type { ToClient } from "./messages.js";

/**
 * Whether a task that awaits its own client may go on after this message. The others must pass at any time, since a
 * child may be blocked until they are answered.
 */
export function letsParentGoOn(message: ToClient): boolean {
  return tellsOfAnEnd(message) || message.type === "taskStatus" || message.type === "workers";
}

/** A task is told that a child has ended only while it has its cores. */
export function tellsOfAnEnd({ type }: ToClient): boolean {
  return type === "settled" || type === "stopped";
}
