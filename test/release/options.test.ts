// The options whose effect is not in a job script.
import { join } from "node:path";
import { AllocationCluster, Client, connect, CustomCluster, LocalCluster, runStage } from "batchpool";
import * as slurm from "batchpool/slurm";
import { expect, onTestFinished, test, vi } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import createSystem from "./own-system.js";
import { expectPinned, observeEach, shapeOf } from "./pinned.js";

const WORKER = {
  cores: 2,
  memory: "1GB",
  gpus: 0,
  resources: { licence: 2 },
  processes: 1,
  nodePath: process.execPath,
  nodeOptions: "--expose-gc",
  deathTimeout: "20s",
  heartbeatTimeout: "20s",
  port: "20000-30000",
};
const RESOURCES = { cores: 2, memoryBytes: 2 ** 30, gpus: 0, resources: { licence: 2 }, processes: 1 };
const TASK = {
  cores: 1,
  memory: "1MB",
  gpus: 0,
  resources: { licence: 1 },
  retries: 1,
  timeout: "1m",
  duration: "1s",
  priority: 1,
  signal: new AbortController().signal,
  forwardOutput: true,
  progress: false,
};

function directories() {
  const directory = scratchDirectory();
  return { directory, logDirectory: join(directory, "logs"), localDirectory: join(directory, "local") };
}

test("a local cluster, its tasks, its errors and its dashboard", async () => {
  const places = directories();
  const cluster = new LocalCluster({ ...WORKER, ...places, walltime: "1h", maxPendingJobs: 1 });
  onTestFinished(() => cluster.close());
  await cluster.scale({ jobs: 1, cores: 2, memory: "1GB" });
  await cluster.adapt({ minimumJobs: 1, maximumJobs: 1, idleTimeout: "1m" });
  await cluster.waitForWorkers(1, { timeout: "1m" });
  expect(cluster.workers).toMatchObject([{ resources: RESOURCES }]);

  const client = new Client(cluster, TASK);
  const add = (a, b) => a + b;
  const checkpoint = { path: join(places.directory, "map.ckpt"), reuse: true };
  expect(await client.with(TASK).submit(() => typeof globalThis.gc)).toBe("function");
  expect(await client.map(add, [1], { ...TASK, args: [2], checkpoint })).toEqual([3]);
  const stream = client.stream(add, [1], { ...TASK, args: [3], ordered: false, lookahead: 1 });
  expect([(await stream.next()).value, (await stream.next()).done]).toEqual([4, true]);
  const command = {
    ...TASK,
    cwd: places.directory,
    env: { WORD: "b" },
    input: "a",
    reject: false,
    maxBuffer: 99,
    stripFinalNewline: false,
    encoding: "base64",
    stdout: "pipe",
    stderr: { file: "errors", append: true },
  };
  const result = await client.exec("sh", ["-c", "cat; echo $WORD; printf c >&2; exit 3"], command);
  expect(result).toMatchObject({ stdout: btoa("ab\n"), exitCode: 3 });
  expect(await client.exec("cat", [], { inputFile: join(places.directory, "errors") })).toMatchObject({ stdout: "c" });

  const url = new URL(await cluster.dashboard({ port: undefined }));
  const get = async (path) => {
    const { status, headers } = await fetch(`${url.origin}${path}token=${url.searchParams.get("token")}`);
    return `${status} ${headers.get("content-type")}`;
  };
  const routes = {
    page: await get("/?"),
    snapshot: await get("/snapshot?"),
    log: await get(`/log?job=${cluster.jobs[0].id}&`),
  };

  const failure = (promise) =>
    promise.then(
      () => "no error",
      (error) => ({ ...shapeOf({ ...error }), name: error.name, code: error.code }),
    );
  const errors = {
    option: await failure(cluster.scale({ jobs: -1 })),
    command: await failure(client.exec("false")),
    aborted: await failure(client.with({ signal: AbortSignal.abort() }).submit(add, 1, 2)),
    unsatisfiable: await failure(client.with({ cores: 99 }).submit(add, 1, 2)),
    unserializable: await failure(client.submit(() => new WeakMap())),
    timeout: await failure(cluster.waitForWorkers(2, { timeout: "1ms" })),
    connection: await failure(connect(join(places.directory, "missing.json"))),
    script: await failure(slurm.readJobScript(join(places.directory, "missing.sh"))),
    checkpoint: await failure(client.map(add, [1], { args: [9], checkpoint: checkpoint.path })),
  };
  await cluster.close();
  errors.closed = await failure(cluster.start());
  expectPinned("local", { result: shapeOf(result), routes, ...errors });
});

test("a site's own batch system runs a cluster and a stage", async () => {
  const places = directories();
  const cluster = new CustomCluster(createSystem, {
    ...WORKER,
    ...places,
    host: "127.0.0.1",
    queue: "q",
    pollInterval: "50ms",
    submitArgs: "-x",
  });
  onTestFinished(() => cluster.close());
  expect(cluster.jobScript()).toContain("\n#OWN queue=q\n");
  await cluster.scale({ jobs: 1 });
  const jobId = await new Client(cluster).submit(() => process.env.BATCHPOOL_JOB_ID);
  expect(cluster.workers).toMatchObject([{ jobId, resources: RESOURCES }]);
  expect(cluster.jobs).toMatchObject([{ id: jobId }]);
  await cluster.close();

  const options = { system: createSystem({}), directory: places.directory, pollInterval: "50ms" };
  const results = await runStage("own", [{ name: "a", command: "echo hello" }], options);
  expect(results).toMatchObject({ success: true, jobs: [{ stdout: "hello\n", exitCode: 0 }] });
});

test("a stage's options and its jobs' variables", async () => {
  const directory = scratchDirectory();
  const command =
    'echo out; echo error >&2; echo "$BATCHPOOL_JOB_ID $BATCHPOOL_JOB_NAME $BATCHPOOL_JOB_DIRECTORY $PWD" >"$BATCHPOOL_JOB_OUTPUTS/a.json"';
  const job = {
    name: "fit",
    command,
    cwd: directory,
    outputDirectory: join(directory, "out"),
    outputs: [{ path: "a.json", format: "text" }],
  };
  const options = {
    system: "local",
    directory,
    captureStdout: false,
    captureStderr: false,
    pollInterval: "50ms",
    outputTimeout: "5s",
    maxPendingJobs: 1,
    jobArray: true,
    submitCommand: "submit",
    cancelCommand: ["cancel"],
  };
  const [result] = (await runStage("stage", [job], options)).jobs;
  expect(result).toMatchObject({
    stdout: "",
    stderr: "",
    outputs: { "a.json": `${result.id} fit ${result.directory} ${directory}\n` },
  });
});

test("the options of an allocation's cluster", () => {
  vi.stubEnv("SLURM_JOB_ID", "7").stubEnv("SLURM_JOB_CPUS_PER_NODE", "4(x2)");
  onTestFinished(() => void vi.unstubAllEnvs());
  const cluster = new AllocationCluster({
    ...WORKER,
    ...directories(),
    interface: "lo",
    host: "login",
    srunArgs: "--mpi=none",
  });
  expect(cluster.jobScript()).toMatch(/srun .*--mpi=none.*worker\.cjs/);
});

test("the toolkit's requests", () => {
  const request = {
    ...{ jobName: "fit", account: "a", qos: "high", constraint: "avx2", reservation: "r", gres: "gpu:1", array: "1-4" },
    ...{ dependency: "afterok:7", nodelist: "n1", exclude: "n2", chdir: "/x", output: "o", error: "e", comment: "a b" },
    ...{
      nodes: 2,
      ntasks: 4,
      ntasksPerNode: 2,
      cpusPerTask: 2,
      cpusPerGpu: 2,
      timeSeconds: 600,
      partitions: ["p", "q"],
    },
    ...{ memoryBytes: 2 ** 30, memoryPerCpuBytes: 2 ** 20, memoryPerGpuBytes: 2 ** 20, gpus: 2, gpusPerNode: "a100:2" },
    ...{ gpusPerTask: 1, exclusive: true, requeue: false, mailUser: "me", mailType: ["END"], other: { nice: "5" } },
    hetComponents: [{ nodes: 1 }],
  };
  const cases = [...Object.entries(request).map(([name, value]) => ({ [name]: value })), { nodes: 2, maxNodes: 4 }];
  const observe = (changes) => {
    const script = slurm.updateJobScript("#!/bin/sh\ntrue\n", changes);
    return { script, directives: slurm.formatDirectives(changes), request: slurm.parseJobScript(script).request };
  };
  expectPinned("toolkit", observeEach(cases, observe));
});
