// `--halt`, with the meaning and the exit status that it has in GNU parallel.
import { constants } from "node:os";
import { invalidOption } from "../../common/errors.js";
import type { CommandResult } from "../../protocol/command.js";

/** Parallel's older spellings. */
const SHORT_FORMS = new Map([
  ["0", "never"],
  ["1", "soon,fail=1"],
  ["2", "now,fail=1"],
  ["-1", "soon,success=1"],
  ["-2", "now,success=1"],
]);
const RULE = /^(now|soon),(fail|success|done)=([1-9]\d{0,14})(%?)$/;
/** As an exit status, this stands for any number of failures above 100. */
const MANY_FAILURES = 101;
/** A shell gives this plus the signal's number as the status of a command that a signal has ended. */
const SIGNALLED = 128;

export interface HaltRule {
  /** `soon` lets the running commands finish, and `now` stops them. */
  when: "now" | "soon";
  counted: "fail" | "success" | "done";
  /** So many commands must have ended in that way. */
  limit: number;
  /** The number of items, if the limit was given as a share of them. */
  shareOf?: number;
}

/** Undefined for a run that never halts. `size` is the number of items, if that is known. */
export function parseHaltRule(text: string | undefined, size: number | undefined): HaltRule | undefined {
  const spelledOut = SHORT_FORMS.get(text ?? "0") ?? text!.replace(/^\d+%$/, "soon,fail=$&");
  if (spelledOut === "never") return undefined;
  const [, when, counted, amount, percent] = RULE.exec(spelledOut) ?? [];
  if (amount === undefined || (percent && Number(amount) > 100)) {
    const fix = "Use `never`, or `now` or `soon` with `fail`, `success` or `done`, as in now,fail=1 or soon,fail=10%.";
    throw invalidOption("halt", text, fix);
  }
  const rule = { when, counted, limit: Number(amount) } as HaltRule;
  if (!percent) return rule;
  if (size === undefined) {
    const fix = "A pipe does not tell how many items there are. Give a count, or name a file of the items after ::::.";
    throw invalidOption("halt", text, fix);
  }
  return { ...rule, limit: (size * rule.limit) / 100, shareOf: size };
}

type FailedCommand = Pick<CommandResult, "exitCode" | "signal">;

/** Counts how the commands end, until the rule is met. */
export class HaltCounter {
  readonly rule: HaltRule;
  readonly #counts = { fail: 0, success: 0, done: 0 };
  #statusAtHalt?: number;

  constructor(rule: HaltRule) {
    this.rule = rule;
  }

  get hasHalted(): boolean {
    return this.#statusAtHalt !== undefined;
  }

  get exitStatus(): number {
    return this.#statusAtHalt ?? this.#statusFromCounts();
  }

  /** `failure` is absent for a success. Gives true for the one command that halts the run. */
  add(failure: FailedCommand | undefined): boolean {
    if (this.hasHalted) return false;
    const { counted, limit } = this.rule;
    this.#counts.done++;
    this.#counts[failure ? "fail" : "success"]++;
    if (this.#counts[counted] < limit) return false;
    if (counted === "success") this.#statusAtHalt = 0;
    else if (limit === 1) this.#statusAtHalt = failure ? statusOf(failure) : 0;
    else this.#statusAtHalt = this.#statusFromCounts();
    return true;
  }

  #statusFromCounts(): number {
    const { shareOf } = this.rule;
    const { fail } = this.#counts;
    return shareOf ? Math.ceil((100 * fail) / shareOf) : Math.min(fail, MANY_FAILURES);
  }
}

/** A command may also fail with no status of its own, as at a timeout. */
function statusOf({ exitCode, signal }: FailedCommand): number {
  const signalNumber = constants.signals[signal as NodeJS.Signals] as number | undefined;
  if (exitCode) return exitCode;
  return signalNumber === undefined ? 1 : SIGNALLED + signalNumber;
}
