// How much memory each task of a map needs at its peak. A worker has 16 GiB and 8 cores, so 2 GiB for each.
import { logNormal } from "../scaling/world.js";

export const GiB = 2 ** 30;
export const MiB = 2 ** 20;

/** Each takes a source of chance and the task's index. */
export const NEEDS = {
  alike: (random) => logNormal(random, 3 * GiB, 0.05),
  "log-normal": (random) => logNormal(random, 2 * GiB, 0.7),
  bimodal: (random) => logNormal(random, random() < 0.2 ? 7 * GiB : GiB, 0.1),
  "heavy tail": (random) => GiB / random() ** (1 / 1.5),
  "one outlier": (random, index) => (index === 5 ? 12 * GiB : logNormal(random, GiB, 0.1)),
  growing: (random, index) => logNormal(random, (0.5 + index / 400) * GiB, 0.2),
};
