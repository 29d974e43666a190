import { splitList } from "../../../batch/flags.js";

const SIZES_A_JOB = /^(select|nodes|ncpus|procs|place|walltime|[hs]_rt)=|^\w*(mem|rss|data|gpu|cuda)|(rusage|span)\[/i;

/** A master job has a size of its own, so it takes only the other parts of the cluster's `resourceSpec`. */
export function resourceSpecFor(isWorker: boolean, spec: string | undefined): string | undefined {
  if (isWorker || spec === undefined) return spec;
  const others = spec.includes("[") ? [spec] : splitList(spec);
  return others.filter((part) => !SIZES_A_JOB.test(part)).join() || undefined;
}
