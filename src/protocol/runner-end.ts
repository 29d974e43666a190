import { formatDuration } from "../common/units.js";
import type { Report, RunnerEnd } from "./worker-messages.js";

/** Whether a report also accounts for the task after its outcomes, which began and has no outcome. */
export function isTaskUnfinished({ crash, isCutOff, hasYielded }: Partial<Report>): boolean {
  return crash !== undefined || isCutOff === true || hasYielded === true;
}

export function describeTimeout(name: string, timeoutMs: number): string {
  return `\`${name}\` was stopped after its \`timeout\` of ${formatDuration(timeoutMs)}.`;
}

export const LAST_OUTPUT_HEADING = " Its last output:";

/** Continues the sentence "The runner ...". */
export function describeRunnerEnd(end: RunnerEnd): string {
  if (end.cause === "notStarted") return `could not start: ${end.problem}`;
  if (end.cause === "outOfMemory") return "ran out of memory.";
  const when = end.wasReady ? "" : "could not start: Node ";
  const how = end.cause === "exit" ? `exited with code ${end.code}` : describeSignal(end.signal);
  const output = end.output === "" ? "" : `${LAST_OUTPUT_HEADING}\n${end.output}`;
  return `${when}${how}.${output}`;
}

function describeSignal(signal: string): string {
  const hint = signal === "SIGKILL" ? ", as happens to a process that uses too much memory" : "";
  return `was killed by ${signal}${hint}`;
}
