import { execa } from "execa";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { linesOf, until } from "../../../support/local.js";
import { userProject } from "../../../support/user-project.js";

const MiB = 2 ** 20;
const WAIT = { timeout: 60_000, interval: 200 };

/** A project whose script has `cluster`, `client`, `shapes()` and `print()`. */
function projectWith(body, options = {}) {
  const project = userProject({
    "main.js": `
      import { AllocationCluster, Client, isMasterJob } from "batchpool";
      import { execFileSync } from "node:child_process";
      import { hostname } from "node:os";
      const cluster = new AllocationCluster(${JSON.stringify(options)});
      const client = new Client(cluster);
      const print = (value) => console.log(JSON.stringify(value));
      const shapes = () => cluster.workers.map(({ host, resources: r }) => [host, r.cores, r.memoryBytes / ${MiB}, r.gpus]).sort();
      ${body}
      await cluster.close();`,
  });
  const salloc = (request, ...launcher) =>
    execa("salloc", ["--quiet", ...request.split(" "), ...launcher, process.execPath, "main.js"], {
      cwd: project.directory,
      lines: true,
    });
  return {
    ...project,
    salloc,
    results: async (...args) => (await salloc(...args)).stdout.map((line) => JSON.parse(line)),
  };
}

test("under salloc each node's worker has that node's share, and no job is submitted", async () => {
  const { results } = projectWith(`
    print(await client.with({ cores: 8 }).submit(() => hostname()));
    await cluster.waitForWorkers(2);
    print(shapes());
    print(execFileSync("squeue", ["-h", "-t", "PD,R", "-o", "%i"], { encoding: "utf8" }) === process.env.SLURM_JOB_ID + "\\n");`);
  const shapes = [
    ["node1", 8, 8000, 0],
    ["node2", 4, 4000, 0],
  ];
  expect(await results("--ntasks=12 --nodelist=node[1-2] --distribution=plane=8")).toEqual(["node1", shapes, true]);
});

test("in a heterogeneous job tasks go where they fit, and one that fits no single node fails", async () => {
  const { results, write, directory } = projectWith(
    `
    const tooLarge = client.with({ cores: 4, gpus: 1 }).submit(() => 0).catch((error) => error.code);
    print(await client.with({ gpus: 2 }).submit(() => [hostname(), process.env.CUDA_VISIBLE_DEVICES]));
    await cluster.waitForWorkers(3);
    print(shapes());
    print(await tooLarge);`,
    { nodePath: "./gpu-node-last" },
  );
  const waitForOthers = "until grep -qs Joined .batchpool/*/worker-*.log; do sleep 0.1; done";
  write({ "gpu-node-last": `#!/bin/sh\n[ "$SLURMD_NODENAME" != node4 ] || ${waitForOthers}\nexec node "$@"` });
  await execa("chmod", ["+x", join(directory, "gpu-node-last")]);
  const shapes = [
    ["node1", 4, 1024, 0],
    ["node2", 4, 1024, 0],
    ["node4", 2, 3072, 2],
  ];
  expect(await results("-w node[1-2] -N2 -c4 --mem=1G : -p gpu -c2 --gpus=2 --mem=3G")).toEqual([
    ["node4", "0,1"],
    shapes,
    "UNSATISFIABLE",
  ]);
});

test("it starts beside a step that holds the job's resources, within the limits of its options", async () => {
  const { results, directory } = projectWith(
    `await cluster.waitForWorkers(1);
    print(shapes());
    print(await client.submit(() => process.env.TMPDIR));`,
    { cores: 2, memory: "500MB", gpus: 1, localDirectory: "$PWD/it's $SLURMD_NODENAME" },
  );
  const [shapes, scratch] = await results("-p gpu -c4 --gres=gpu:2", "srun");
  expect(shapes).toEqual([["node4", 2, 500, 1]]);
  expect(scratch).toContain(`${directory}/it's node4/`);
});

test("a lost worker is replaced on its node, and scaling down frees a node", async () => {
  const { results } = projectWith(`
    await cluster.waitForWorkers(2);
    const left = () => new Promise((resolve) => cluster.once("workerLeft", (_, reason) => resolve(reason)));
    const lost = left();
    process.kill(await client.submit(() => process.ppid), "SIGKILL");
    print(await lost);
    await cluster.waitForWorkers(2);
    print(new Set(cluster.workers.map(({ host }) => host)).size);
    print((await Promise.all([left(), cluster.scale({ jobs: 1 })]))[0]);
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);`);
  expect(await results("-N2")).toEqual(["lost", 2, "drained"]);
});

test("tasks fail with the cause when the allocation ends under the driver, or no worker can start", async () => {
  const report = ".catch(({ code, message }) => print({ code, message }));";
  const ending = projectWith(`
    process.on("SIGHUP", () => {}).on("SIGTERM", () => {});
    await client.submit(() => (execFileSync("scancel", [process.env.SLURM_JOB_ID]), new Promise(() => {})))${report}`);
  expect(await ending.results("-N1")).toEqual([
    { code: "JOB_FAILED", message: expect.stringMatching(/allocation \d+ has ended/) },
  ]);
  const broken = projectWith(`await client.submit(() => 1)${report}`, { nodePath: "/no/node" });
  expect(await broken.results("-N1")).toEqual([{ code: "JOB_FAILED", message: expect.stringContaining("/no/node") }]);
});

test("the workers of a killed driver leave the allocation", async () => {
  const { directory, salloc } = projectWith(`
    await cluster.waitForWorkers(2);
    print(execFileSync("squeue", ["-hs", "-o", "%j"], { encoding: "utf8" }));
    process.kill(process.pid, "SIGKILL");`);
  const thenWait = 'timeout 60 "$@" >steps; timeout 10 sh -c "while squeue -hs | grep -q .; do sleep 0.2; done"';
  await salloc("-N2", "sh", "-c", thenWait, "sh");
  expect(JSON.parse(readFileSync(join(directory, "steps"), "utf8"))).toBe("batchpool-worker\n".repeat(2));
});

test("a master job of four nodes uses them all, where nodes cannot submit", async () => {
  const { directory, node, write } = projectWith(
    `if (!isMasterJob()) {
      print(await cluster.submitMaster({ nodes: 4, queue: "all", walltime: "5m", jobScriptPrologue: ['PATH="$PWD/bin:$PATH"'] }));
    } else {
      await cluster.waitForWorkers(4);
      print([shapes(), await client.map((x) => x * x, [1, 2, 3])]);
    }`,
    { cores: 3, memory: "1GB" },
  );
  write({ "bin/sbatch": "#!/bin/sh\ntouch submitted; exit 1" });
  await execa("chmod", ["+x", join(directory, "bin/sbatch")]);
  await execa("scontrol", ["create", "PartitionName=all", "Nodes=node[1-4]"]);
  onTestFinished(() => execa("scontrol", ["delete", "PartitionName=all"], { reject: false }));

  const { id, logPath } = JSON.parse((await node(["main.js"])).stdout);
  await until(() => existsSync(logPath));
  await vi.waitFor(
    async () =>
      expect((await execa("squeue", ["-h", "-t", "all", "-j", id, "-o", "%T"])).stdout).toMatch(/COMPLETED|FAILED/),
    WAIT,
  );
  const shapes = [1, 2, 3, 4].map((number) => [`node${number}`, 3, 1024, 0]);
  expect(linesOf(logPath)).toEqual([JSON.stringify([shapes, [1, 4, 9]])]);
  expect(existsSync(join(directory, "submitted"))).toBe(false);
});
