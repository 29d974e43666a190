// How fast a run goes, and when it will end. The estimate assumes that the tasks that are left are like the latest ones.
import { formatSeconds } from "../common/figures.js";
import type { Pace, Sample } from "./snapshot.js";

/** The rate and the estimate look back at least this far, and further until they have seen enough tasks. */
const WINDOWS_MS = { rate: 5000, estimate: 15_000 };
const WINDOW_TASKS = 20;
/** A pause that is shorter than this is never a stall. */
const SHORTEST_STALL_MS = 5000;
/** The rate is 0 after a pause of this many times the usual gap between two tasks' ends. */
const STALL_GAPS = 3;
/** There is no estimate after a pause of this many times a task's usual length. */
const STALL_TASK_LENGTHS = 2;

type Estimate = Pick<Pace, "leftMs" | "whyUnknown">;

/** Each of the `samples` holds until the next. The last is the present. */
export function paceOf(samples: readonly Sample[], isOpenEnded: boolean): Pace {
  const present = samples.at(-1)!;
  const untilLastEnd = withoutFinalPause(samples);
  const hasEnds = untilLastEnd.length > 1;
  return {
    tasksPerSecond: hasEnds ? rateOf(untilLastEnd, present.at) : 0,
    lastEndedAt: hasEnds ? untilLastEnd.at(-1)!.at : undefined,
    ...estimateOf(withoutFinalPause(presentPhaseOf(samples)), present, isOpenEnded),
  };
}

/** Up to the sample at which a task last ended. If none has, that is only the first. */
function withoutFinalPause(samples: readonly Sample[]): Sample[] {
  const ended = endedBy(samples.at(-1)!);
  return samples.slice(0, samples.findIndex((sample) => endedBy(sample) === ended) + 1);
}

/** Since the unfinished tasks last doubled at a stroke, as when a new map starts. Earlier tasks say little about these. */
function presentPhaseOf(samples: readonly Sample[]): Sample[] {
  const unfinished = samples.map(({ waiting, busyRunners }) => waiting + busyRunners);
  const start = unfinished.findLastIndex((count, at) => count > 2 * (unfinished[at - 1] ?? Infinity));
  return samples.slice(Math.max(start, 0));
}

function rateOf(untilLastEnd: Sample[], now: number): number {
  const window = windowOf(untilLastEnd, WINDOWS_MS.rate, WINDOW_TASKS);
  const first = window[0]!;
  const last = window.at(-1)!;
  const tasks = endedBy(last) - endedBy(first);
  const gapMs = (last.at - first.at) / tasks;
  const isStalled = now - last.at > Math.max(SHORTEST_STALL_MS, STALL_GAPS * gapMs);
  return isStalled ? 0 : (1000 * tasks) / Math.max(now - first.at, 1);
}

function estimateOf(untilLastEnd: Sample[], present: Sample, isOpenEnded: boolean): Estimate {
  const { at: now, waiting, busyRunners, workers } = present;
  if (isOpenEnded) return { whyUnknown: "a stream has more items to take" };
  if (waiting + busyRunners === 0) return {};
  if (workers === 0) return { whyUnknown: "no worker is connected" };
  if (endedBy(present) === 0) return { whyUnknown: "no task has ended yet" };
  if (untilLastEnd.length === 1) return { whyUnknown: "none of the new tasks has ended" };
  if (busyRunners === 0) return { whyUnknown: "no task is running" };

  // The runners' time for each task, unlike the rate, stays the same when workers come and go.
  const window = windowOf(untilLastEnd, WINDOWS_MS.estimate, Math.max(WINDOW_TASKS, 4 * busyRunners));
  const last = window.at(-1)!;
  const taskMs = runnerMsOf(window) / (endedBy(last) - endedBy(window[0]!));
  if (!(taskMs > 0)) return { whyUnknown: "no task has been timed lately" };
  const pauseMs = now - last.at;
  const leftMs = (taskMs * (waiting + busyRunners)) / busyRunners - pauseMs;
  const isStalled = pauseMs > SHORTEST_STALL_MS && (leftMs <= 0 || pauseMs > STALL_TASK_LENGTHS * taskMs);
  if (isStalled) return { whyUnknown: `no task has ended for ${formatSeconds(pauseMs)}` };
  return { leftMs: Math.round(Math.max(leftMs, 1000)) };
}

/** The fewest samples at the end that cover both so much time and so many tasks, or else all. */
function windowOf(samples: Sample[], ms: number, tasks: number): Sample[] {
  const last = samples.at(-1)!;
  const from = samples.findLastIndex((sample) => last.at - sample.at >= ms && endedBy(last) - endedBy(sample) >= tasks);
  return samples.slice(Math.max(from, 0));
}

function runnerMsOf(samples: Sample[]): number {
  return samples.slice(1).reduce((sum, { at }, before) => {
    const { at: from, busyRunners } = samples[before]!;
    return sum + busyRunners * (at - from);
  }, 0);
}

function endedBy({ completed, failed }: Sample): number {
  return completed + failed;
}
