// Each item of a map may state its own `memory` and `duration`. A queue for each value would make every decision as slow
// as the map is long, so beyond a few queues the values are rounded up, and tasks with like ones wait together.
//
// Rounding must not decide where a task can run. If a queue spans the size or the lifetime of a worker, its tasks are
// sorted into finer ones (`refineQueue`), and in the end into exact ones.
import { applySettings } from "./settings.js";
import type { AppliedSettings, Rounding } from "./state.js";
import { ROUNDING } from "./tuning.js";

const COARSE_LEVEL = -1;
const FINE_LEVEL = 0;
/** At this level, whole bytes and milliseconds are left as they are. */
const EXACT_LEVEL = Math.ceil(50 / ROUNDING.bitsPerLevel);

/** The level of rounding for a client with so many queues. */
export function levelFor(queues: number): number {
  if (queues >= ROUNDING.coarse.fromQueues) return COARSE_LEVEL;
  return queues >= ROUNDING.fine.fromQueues ? FINE_LEVEL : EXACT_LEVEL;
}

/** Absent if these tasks need an exact queue. */
export function roundSettings(
  { need, durationMs }: AppliedSettings,
  level: number,
): { stated: AppliedSettings; rounding: Rounding } | undefined {
  if (level >= EXACT_LEVEL || need.ranks !== undefined || (need.memoryBytes === 0 && !durationMs)) return undefined;
  const { memoryBits, durationBits } = bitsAt(level);
  const rounded = {
    need: { ...need, memoryBytes: roundUp(need.memoryBytes, memoryBits) },
    durationMs: durationMs && roundUp(durationMs, durationBits),
  };
  const aboveBytes = stepBelow(rounded.need.memoryBytes, memoryBits);
  const aboveMs = stepBelow(rounded.durationMs ?? 0, durationBits);
  return { stated: applySettings(rounded, undefined), rounding: { level, aboveBytes, aboveMs } };
}

function bitsAt(level: number): { memoryBits: number; durationBits: number } {
  if (level === COARSE_LEVEL) return ROUNDING.coarse;
  const moreBits = level * ROUNDING.bitsPerLevel;
  return { memoryBits: ROUNDING.fine.memoryBits + moreBits, durationBits: ROUNDING.fine.durationBits + moreBits };
}

/** The next number from `amount` on that has no more than so many significant bits. */
export function roundUp(amount: number, bits: number): number {
  if (amount === 0 || amount === Infinity) return amount;
  const step = stepAt(amount, bits);
  return Math.ceil(amount / step) * step;
}

function stepBelow(rounded: number, bits: number): number {
  return rounded === 0 ? 0 : rounded - stepAt(rounded, bits);
}

function stepAt(amount: number, bits: number): number {
  return 2 ** (Math.ceil(Math.log2(amount)) - bits);
}
