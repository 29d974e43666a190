// What a step waits for, and what it is told if that fails.
import { BatchpoolError, codeOf, messageOf } from "../../common/errors.js";
import { stateOfFuture } from "../future.js";
import type { HeldStep } from "../held-task.js";

/** Resolves once a step may go on. In a dry run, it gives the reason if an earlier step that would run stands in the way. */
export type Prerequisite = Promise<string | undefined>;

/** That an earlier task has failed. A step that is rejected with this makes an error of its own from it. */
export class EarlierFailure extends Error {
  constructor(
    /** Such as "out/a.bam from `align`". */
    readonly needed: string,
    readonly label: string,
    readonly error: unknown,
  ) {
    super(`${label} failed`);
  }
}

/** For each error that was passed down: the task that failed by itself. A long chain then needs no chain of causes. */
const origins = new WeakMap<object, Pick<EarlierFailure, "label" | "error">>();
/** The steps of a map, and of `client.with`, share their lists, and each list is waited for once. */
const waitsByList = new WeakMap<object, Prerequisite>();

const MAX_QUOTED_CHARACTERS = 300;

/** `path` is as the user is shown it. */
export async function whenMade(path: string, maker: HeldStep): Prerequisite {
  const end = await maker.ended;
  if (end.kind === "failed") throw new EarlierFailure(`${path} from ${maker.label}`, maker.label, end.error);
  return end.kind === "wouldRun" ? `input may change: ${path}` : undefined;
}

/** For the option `after`, and for futures that are arguments, whose failure is the step's own too. */
export function whenAllSucceeded(list: readonly PromiseLike<unknown>[], role: "after" | "argument"): Prerequisite {
  const wait = waitsByList.get(list) ?? firstReasonOf(list.map((earlier) => whenSucceeded(earlier, role)));
  waitsByList.set(list, wait);
  return wait;
}

/** Rejects as soon as any does. */
export async function firstReasonOf(prerequisites: Prerequisite[]): Prerequisite {
  return (await Promise.all(prerequisites)).find((reason) => reason !== undefined);
}

async function whenSucceeded(earlier: PromiseLike<unknown>, role: "after" | "argument"): Prerequisite {
  const state = stateOfFuture(earlier);
  const label = state?.step?.label ?? (state ? `\`${state.name}\`` : "a promise in `after`");
  const wouldRun = `it ${role === "after" ? "comes after" : "takes the result of"} ${label}`;
  state?.markHandled();
  // The future of a step that would run is rejected only when all steps have been listed.
  const dryEnd = state?.step?.isDry ? await state.step.ended : undefined;
  if (dryEnd?.kind === "wouldRun") return wouldRun;
  try {
    await earlier;
    return undefined;
  } catch (error) {
    if (codeOf(error) === "DRY_RUN") return wouldRun;
    // A dry run goes on after its client has closed.
    if (dryEnd?.kind === "upToDate") return undefined;
    throw role === "after" ? new EarlierFailure(label, label, error) : error;
  }
}

/** The error of the step with this `label`. */
export function errorAfter(failure: EarlierFailure, label: string): BatchpoolError {
  const passedDown = failure.error instanceof Object ? origins.get(failure.error) : undefined;
  const origin = passedDown ?? failure;
  const wasCancelled = codeOf(origin.error) === "CANCELLED" || codeOf(origin.error) === "CLOSED";
  const quoted = messageOf(origin.error).split("\n")[0]!.slice(0, MAX_QUOTED_CHARACTERS);
  const fate = wasCancelled ? "was cancelled." : `failed: ${quoted}`;
  const which = passedDown ? `did not run either, because ${origin.label} ${fate}` : fate;
  const message = `${label} did not run. It needs ${failure.needed}, which ${which}`;
  const error = new BatchpoolError(wasCancelled ? "CANCELLED" : "DEPENDENCY_FAILED", message, { cause: origin.error });
  origins.set(error, { label: origin.label, error: origin.error });
  return error;
}
