// Estimates π by throwing darts at a square. The task is an ordinary function, `countHits`. It uses `darts` and
// `generator`, so batchpool sends those to the workers too.
import { createHash } from "node:crypto";
import { Client, LocalCluster } from "batchpool";
import { startCluster } from "./cluster.js";

const darts = 200_000;
const seeds = Array.from({ length: 100 }, (_, index) => index);

/** Returns a random generator (Marsaglia's xorshift128) that gives the same numbers for the same seed on any node. */
function generator(seed) {
  const bytes = createHash("sha256").update(String(seed)).digest();
  let [x, y, z, w] = [0, 4, 8, 12].map((at) => bytes.readInt32LE(at));
  return () => {
    const t = x ^ (x << 11);
    x = y;
    y = z;
    z = w;
    w ^= (w >>> 19) ^ t ^ (t >>> 8);
    return (w >>> 0) / 2 ** 32;
  };
}

function countHits(seed) {
  const random = generator(seed);
  let hits = 0;
  for (let dart = 0; dart < darts; dart++) if (random() ** 2 + random() ** 2 < 1) hits++;
  return hits;
}

const cluster = await startCluster();
try {
  const hits = await new Client(cluster).map(countHits, seeds);
  const total = darts * seeds.length;
  const share = hits.reduce((sum, count) => sum + count) / total;
  const error = 4 * Math.sqrt((share * (1 - share)) / total);
  const place = cluster instanceof LocalCluster ? "this machine" : "Slurm";
  console.log(`π ≈ ${(4 * share).toFixed(4)} ± ${error.toFixed(4)}, from ${total} darts on ${place}`);
} finally {
  await cluster.close();
}
