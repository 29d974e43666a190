export const GiB = 2 ** 30;

export function helloOf(runners) {
  const resources = { cores: runners, processes: runners, memoryBytes: runners * GiB, gpus: 0, resources: {} };
  return { type: "worker", host: "bench", address: "", resources, leftMs: Infinity, ageMs: 0, cachesValues: false };
}
