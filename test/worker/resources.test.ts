import { getHeapStatistics } from "node:v8";
import { appendFileSync, existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { availableParallelism } from "node:os";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { nodeShape } from "../../src/worker/node-shape.js";
import { listProcesses, readStat } from "../../src/host/processes.js";
import { linesOf, localClient, range, touch, until } from "../support/local.js";

afterEach(() => vi.unstubAllEnvs());

describe("a worker's shape", () => {
  const slurm = { SLURM_JOB_ID: "1", SLURM_CPUS_ON_NODE: "4", SLURM_MEM_PER_CPU: "100", SLURM_GPUS_ON_NODE: "2" };
  const MiB = 2 ** 20;

  test("comes from its options, else from Slurm, else from the machine", async () => {
    const shape = async (stated, env) => (await nodeShape(stated, env)).resources;
    expect(await shape({ cores: 2, memoryBytes: MiB, gpus: 1 }, slurm)).toMatchObject({
      cores: 2,
      memoryBytes: MiB,
      gpus: 1,
      processes: 2,
    });
    expect(await shape({}, slurm)).toMatchObject({ cores: 4, memoryBytes: 400 * MiB, gpus: 2, processes: 4 });
    expect(await shape({}, { ...slurm, SLURM_MEM_PER_NODE: "500" })).toMatchObject({ memoryBytes: 500 * MiB });
    expect((await shape({}, { SLURM_MEM_PER_NODE: "0" })).memoryBytes).toBeGreaterThan(500 * MiB);
    expect(await shape({}, { CUDA_VISIBLE_DEVICES: "3,5" })).toMatchObject({ cores: availableParallelism(), gpus: 2 });
  });
});

test("cores, memory, GPUs and counters are used up to their limits, and never oversubscribed", async () => {
  const limits = { cores: 4, memory: 4, gpus: 2, licence: 2 };
  const { client, directory } = await localClient({ cores: 4, memory: "4GB", gpus: 2, resources: { licence: 2 } });
  const log = join(directory, "log");
  /** With a `meeting`, a task goes on only once a second one has come to it. */
  const hold = async (need, meeting) => {
    appendFileSync(log, `${JSON.stringify([+1, need])}\n`);
    if (meeting !== undefined) {
      appendFileSync(meeting, "x");
      while (statSync(meeting).size < 2) await sleep(5);
    }
    await sleep(30);
    appendFileSync(log, `${JSON.stringify([-1, need])}\n`);
  };
  const submit = (part, meeting) => {
    const need = { cores: 1, memory: 0, gpus: 0, licence: 0, ...part };
    const { cores, memory, gpus, licence } = need;
    return client.with({ cores, memory: `${memory}GB`, gpus, resources: { licence } }).submit(hold, need, meeting);
  };

  const mixed = [{ cores: 3 }, { memory: 3 }, { gpus: 2 }, { licence: 2 }, {}];
  await Promise.all(range(20).map((index) => submit(mixed[index % mixed.length])));
  // Of three tasks that each need half of something, two must run at once.
  for (const [name, limit] of Object.entries(limits)) {
    await Promise.all(range(3).map(() => submit({ [name]: limit / 2 }, join(directory, name))));
  }

  const events = linesOf(log).map((line) => JSON.parse(line));
  expect(events).toHaveLength(2 * (20 + 4 * 3));
  const peaks = { cores: 0, memory: 0, gpus: 0, licence: 0 };
  const held = { ...peaks };
  for (const [sign, need] of events) {
    for (const name in limits) {
      held[name] += sign * need[name];
      peaks[name] = Math.max(peaks[name], held[name]);
    }
  }
  expect(peaks).toEqual(limits);
});

test("a task sees its own GPUs, thread counts and heap limit", async () => {
  vi.stubEnv("CUDA_VISIBLE_DEVICES", "4,6");
  vi.stubEnv("ZE_AFFINITY_MASK", "0,1");
  // As HTCondor sets them for the whole job.
  for (const name of ["OMP_NUM_THREADS", "CUBACORES"]) vi.stubEnv(name, "4");
  vi.stubEnv("_CONDOR_SCRATCH_DIR", "/scratch");
  vi.stubEnv("BLIS_NUM_THREADS", undefined);
  vi.stubEnv("MKL_NUM_THREADS", "9");
  const { client, directory } = await localClient({ cores: 4, processes: 2, gpus: 2, memory: "1GB" });
  const meet = async (me) => {
    appendFileSync(join(directory, String(me)), "");
    while (!existsSync(join(directory, String(1 - me)))) await sleep(5);
    return process.env.CUDA_VISIBLE_DEVICES;
  };
  expect((await client.map(meet, [0, 1], { gpus: 1 })).sort()).toEqual(["4", "6"]);

  const look = () => ({ ...process.env, heapMiB: getHeapStatistics().heap_size_limit / 2 ** 20 });
  const [half, whole] = [await client.submit(look), await client.with({ cores: 4 }).submit(look)];
  expect(half).toMatchObject({ CUDA_VISIBLE_DEVICES: "", OMP_NUM_THREADS: "2", MKL_NUM_THREADS: "9" });
  expect(half.ZE_AFFINITY_MASK).toBe("-1");
  expect(half.BLIS_NUM_THREADS).toBe("2");
  expect(whole.OMP_NUM_THREADS).toBe("4");
  expect(whole.heapMiB - half.heapMiB).toBe(410);
});

test("a task may ask for all of a memory that is no whole number of MiB", async () => {
  const { cluster, client } = await localClient({ cores: 1, memory: "1.1GB" });
  await cluster.waitForWorkers(1);
  expect(await client.with({ memory: "1.1GB" }).submit(() => 42)).toBe(42);
});

test("the driver is told of GPU numbers that a worker assumes", async () => {
  vi.stubEnv("SLURM_JOB_ID", "1").stubEnv("CUDA_VISIBLE_DEVICES", undefined);
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const { cluster } = await localClient({ cores: 1, gpus: 1 });
  await cluster.waitForWorkers(1);
  expect(write).toHaveBeenCalledWith(expect.stringContaining("assumes CUDA_VISIBLE_DEVICES=0."));
});

test.runIf(process.platform === "linux")("runners start only when tasks need them", async () => {
  const { cluster, client, directory } = await localClient({ cores: 8, memory: "8GB" });
  await cluster.waitForWorkers(1);
  const worker = await client.submit(() => process.ppid);
  const runners = () => listProcesses().filter((pid) => readStat(pid)?.parent === worker);
  for (const item of range(20)) await client.submit((x) => x, item);
  expect(runners()).toHaveLength(1);

  const meet = async (me) => {
    appendFileSync(join(directory, String(me)), "");
    while (![0, 1, 2].every((other) => existsSync(join(directory, String(other))))) await sleep(5);
  };
  await client.map(meet, [0, 1, 2]);
  expect(runners()).toHaveLength(3);
});

test("a request that no pool can meet fails at once", async () => {
  const { client } = await localClient({ cores: 2, memory: "1GB", walltime: "10m" });
  for (const options of [{ cores: 3 }, { memory: "2GB" }, { resources: { licence: 1 } }, { duration: "1h" }]) {
    await expect(client.with(options).submit(() => 1)).rejects.toMatchObject({ code: "UNSATISFIABLE" });
  }
});

test("higher priorities go first", async () => {
  const { client, directory } = await localClient();
  const [log, gate] = [join(directory, "log"), join(directory, "gate")];
  const note = async (name) => {
    appendFileSync(log, `${name}\n`);
    while (!existsSync(gate)) await sleep(5);
  };
  const first = client.submit(note, "first");
  await until(() => existsSync(log));
  const rest = [-1, 0, 5, 1].map((priority) => client.with({ priority }).submit(note, priority));
  touch(gate);
  await Promise.all([first, ...rest]);
  expect(linesOf(log)).toEqual(["first", "5", "1", "0", "-1"]);
});

test("a large request is not starved by an endless supply of small ones", async () => {
  const { client } = await localClient({ cores: 3 });
  let large;
  let result;
  const endless = (function* () {
    for (let ms = 0; ; ms++) yield ms % 17;
  })();
  for await (const value of client.stream((ms) => sleep(ms, "small"), endless, { ordered: false })) {
    expect(value).toBe("small");
    large ??= client
      .with({ cores: 3 })
      .submit(() => "large")
      .then((value) => (result = value));
    if (result !== undefined) break;
  }
  expect(result).toBe("large");
});
