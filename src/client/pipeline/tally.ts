import { codeOf } from "../../common/errors.js";
import { countOf, formatCount } from "../../common/figures.js";
import type { StepEnd } from "../held-task.js";

/** Counts what has become of the steps, for the line at the end of a run. */
export class StepTally {
  readonly #counts = { ran: 0, upToDate: 0, wouldRun: 0, failed: 0, notRun: 0 };

  add(end: StepEnd): void {
    const isOthersFault =
      end.kind === "failed" && /^(DEPENDENCY_FAILED|CANCELLED|CLOSED)$/.test(codeOf(end.error) ?? "");
    this.#counts[isOthersFault ? "notRun" : end.kind]++;
  }

  /** Such as "3 tasks ran, 17 were up to date, 1 failed." Undefined if nothing was counted. */
  get line(): string | undefined {
    const { ran, upToDate, wouldRun, failed, notRun } = this.#counts;
    if (ran + upToDate + wouldRun + failed + notRun === 0) return undefined;
    const parts = [];
    if (ran > 0 || wouldRun === 0) parts.push(`${countOf(ran, "task")} ran`);
    if (wouldRun > 0) parts.push(`${countOf(wouldRun, "task")} would run`);
    parts.push(`${formatCount(upToDate)} ${upToDate === 1 ? "was" : "were"} up to date`);
    if (failed > 0) parts.push(`${formatCount(failed)} failed`);
    if (notRun > 0) parts.push(`${formatCount(notRun)} cancelled or held up by a failure`);
    return `${parts.join(", ")}.`;
  }
}
