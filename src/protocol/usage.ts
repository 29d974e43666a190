export const USAGE_INTERVAL_MS = 3000;

/** What a worker uses, with its runners and the programs that their tasks start. */
export type Usage = {
  /** Since the worker started. */
  cpuMs: number;
  rssBytes: number;
  /** The peaks of the processes that now live, added up: what they would need if all peaked at once. */
  peakBytes: number;
  /** The largest part of `peakBytes` that belongs to one runner. */
  runnerPeakBytes: number;
};

/** Above this share of the job's limit, and while that grows, a worker kills its youngest task. See worker/core/yielding.ts. */
export const YIELDING_SHARE = 0.98;
