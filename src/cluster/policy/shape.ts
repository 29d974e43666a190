import type { PoolCapacity } from "../../protocol/views.js";
import type { Job } from "./job.js";

export type Shape = Pick<PoolCapacity, "worker" | "walltimeMs">;

/**
 * Fills in what a pool's options left to the site, with the most that one of its jobs has been given.
 * Gives `known` itself if the job shows nothing new.
 */
export function learnShape(configured: Shape, known: Shape, { workers: [first], status }: Job): Shape {
  const isNews = (shown: number, stated: number, learned: number): boolean =>
    shown < Infinity && stated === Infinity && (learned === Infinity || shown > learned);

  let shape = known;
  for (const amount of ["cores", "processes", "memoryBytes", "gpus"] as const) {
    const shown = first?.resources[amount] ?? Infinity;
    if (isNews(shown, configured.worker[amount], known.worker[amount])) {
      shape = { ...shape, worker: { ...shape.worker, [amount]: shown } };
    }
  }
  const walltimeMs = status?.phase === "running" ? (status.endsAt ?? NaN) - (status.startedAt ?? NaN) : NaN;
  return isNews(walltimeMs, configured.walltimeMs, known.walltimeMs) ? { ...shape, walltimeMs } : shape;
}
