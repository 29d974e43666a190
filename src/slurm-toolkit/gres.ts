/** Counts of GPUs by type. `null` stands for those that have no type. */
export type GpuCounts = Map<string | null, number>;

/** The GPUs in a list of generic resources, as sinfo prints it or `--gres` takes it: `gpu:a100:4(S:0,1),mps:200`. */
export function readGpus(gres: string): GpuCounts {
  const counts: GpuCounts = new Map();
  if (!gres.includes("gpu")) return counts;
  // sinfo adds the sockets or the indexes in parentheses, and may print a missing type as "(null)".
  const entries = gres.replaceAll(":(null)", "").replaceAll(/\([^()]*\)/g, "");
  for (const entry of entries.split(",")) {
    const resource = entry.trim().replace(/^gres[/:]/, "");
    const [name, ...rest] = resource.split(/[:=]/);
    if (name !== "gpu") continue;
    const parts = rest.filter((part) => part !== "no_consume");
    let count = 1;
    if (/^\d+$/.test(parts.at(-1) ?? "")) count = Number(parts.pop());
    const type = parts[0] || null;
    counts.set(type, (counts.get(type) ?? 0) + count);
  }
  return counts;
}

/** One entry of sinfo's `GresUsed` for parts of GPUs: its type, how many parts are in use, and where they are. */
const SHARED_ENTRY = /(?:^|,)(?:shard|mps)(?::(\(null\)|[^:,()]+))?:(\d+[KM]?)(?:\(([^()]*)\))?(?=,|$)/g;

/** The GPUs that jobs are using through shards or MPS, which sinfo does not count among the GPUs in use. */
export function readSharedGpus(gresUsed: string): GpuCounts {
  const counts: GpuCounts = new Map();
  for (const [, name, parts = "", places = ""] of gresUsed.matchAll(SHARED_ENTRY)) {
    if (parts === "0") continue;
    const type = name === undefined || name === "(null)" ? null : name;
    // If sinfo does not say where the parts are, each may be on a GPU of its own.
    const gpus = countPlaces(places) || Number(parts) || Infinity;
    counts.set(type, (counts.get(type) ?? 0) + gpus);
  }
  return counts;
}

/** Slurm lists either the GPUs' indexes, as in `IDX:0-1,3`, or each GPU's parts in use, as in `2/4,0/4`. */
function countPlaces(places: string): number {
  if (!places.startsWith("IDX:")) return places.split(",").filter((place) => /^[1-9]\d*\//.test(place)).length;
  let count = 0;
  for (const [, first, last = first] of places.matchAll(/(\d+)(?:-(\d+))?/g)) count += Number(last) - Number(first) + 1;
  return count;
}

/** The entries of a `--gres` list that are not GPUs. */
export function withoutGpus(gres = ""): string[] {
  return gres.split(",").filter((entry) => entry !== "" && readGpus(entry).size === 0);
}

/** The GPUs in the value of `--gpus`, `--gpus-per-node` or `--gpus-per-task`: `2`, `a100:2` or `a100:1,v100:1`. */
export function readGpuOption(value: number | string | undefined): GpuCounts {
  return readGpus(value === undefined ? "" : `gpu:${String(value).replaceAll(",", ",gpu:")}`);
}
