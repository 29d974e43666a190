// Real Open MPI and MPICH programs. The tests of `mpiexec` are here too, since it listens on all of a host's interfaces.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "batchpool";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect } from "vitest";
import { linesOf, test, until } from "../cluster/support.js";
import { isRunning } from "../support/local.js";
import { ROOT, userProject } from "../support/user-project.js";
import { AS_ROOT, buildPrograms, sortedLines, stepsOfTasks } from "./support.js";

const TRICKY_WORDS = [":", "-n", "a b", "", "$HOME'\"", "%j"];
const TRICKY_OUTPUT = TRICKY_WORDS.map((word) => `[${word}]`).join(" ");
/** Each rank notes its pid, and waits. */
const WAIT = 'echo $$ >> "$0"; exec sleep 200';

let programs;
let removePrograms;
beforeAll(async () => {
  Object.assign(process.env, AS_ROOT);
  programs = await buildPrograms((remove) => (removePrograms = remove));
});
afterAll(() => removePrograms());

async function clientOf(cluster) {
  await cluster.scale({ jobs: 1 });
  return new Client(cluster, { progress: false });
}

/** What must hold under any launcher. `options` ask for three ranks. */
async function checkCommands(client, rig, options) {
  const exec = (file, args, more) => client.exec(file, args, { ...options, ...more });
  for (const program of Object.values(programs)) {
    expect((await exec(program, TRICKY_WORDS)).stdout).toBe(`size 3 sum 3 ${TRICKY_OUTPUT}`);
  }

  // A script hides its MPI, and the first mpiexec on the PATH is Open MPI's.
  const hidden = rig.program("hidden", 'exec "$PROGRAM"');
  expect((await exec(hidden, [], { env: { PROGRAM: programs.openMpi } })).stdout).toBe("size 3 sum 3");
  await expect(exec(hidden, [], { env: { PROGRAM: programs.mpich } })).rejects.toThrow(
    /the wrong MPI \(batchpool-took-this-program-for-Open-MPI\)/,
  );

  const log = rig.path("log");
  const seen = await exec("sh", ["-c", 'echo "$PWD $A $OMP_NUM_THREADS $(cat)"'], {
    ...{ cwd: rig.directory, env: { A: "a" }, input: "in", log },
  });
  const line = `${rig.directory} a 1 `;
  expect(sortedLines(seen).map((text) => text.padEnd(line.length))).toEqual([line, line, `${line}in`]);
  expect(linesOf(log)).toHaveLength(3);

  const failing = 'if mkdir "$0" 2>/dev/null; then exit 3; fi; exec sleep 200';
  await expect(
    exec("sh", ["-c", failing, rig.path("first")], { stderr: { file: rig.path("err") } }),
  ).rejects.toMatchObject({
    exitCode: 3,
    message: expect.stringMatching(/^Command failed with exit code 3: sh -c 'if mkdir/),
  });
  await expect(exec("mpirun.mpich", ["-np", 3, programs.mpich])).rejects.toThrow(/give only the MPI program/);
  await expect(exec("./absent", [])).rejects.toMatchObject({
    startErrorCode: "ENOENT",
    message: "Command failed with ENOENT: ./absent\nThere is no program ./absent.",
  });
}

async function checkEndings(client, rig, options) {
  const controller = new AbortController();
  const cancelled = client.exec("sh", ["-c", WAIT, rig.path("pids")], { ...options, signal: controller.signal });
  await until(() => linesOf(rig.path("pids")).length === 3);
  controller.abort();
  await expect(cancelled).rejects.toMatchObject({ code: "CANCELLED" });
  await until(() => !linesOf(rig.path("pids")).some(isRunning));

  // Open MPI's launcher kills its ranks a second after it has had the signal itself.
  // Slurm signals a shell's program first, so a shell that ended with its program could miss the signal.
  const script = `trap 'sleep 1.5; echo saved; exit 0' TERM; echo ready; while :; do sleep 0.2; done`;
  const log = rig.path("graceful.log");
  const count = (word) => linesOf(log).filter((line) => line === word).length;
  const graceful = client.exec("sh", ["-c", script], { ...options, log, grace: "30s" });
  await until(() => count("ready") === 3);
  graceful.cancel();
  await until(() => count("saved") === 3);

  const timedOut = client.exec("sh", ["-c", WAIT, rig.path("late")], { ...options, timeout: "2s" });
  await expect(timedOut).rejects.toMatchObject({ code: "TIMEOUT" });
  await until(() => !linesOf(rig.path("late")).some(isRunning));
}

describe.concurrent("MPI tasks", () => {
  test("run under mpiexec on a LocalCluster", async ({ rig }) => {
    const client = await clientOf(rig.local({ cores: 3 }));
    await checkCommands(client, rig, { ranks: 3 });
    await checkEndings(client, rig, { ranks: 3 });
    await expect(client.exec("true", [], { nodes: 2 })).rejects.toThrow(/A LocalCluster has only this machine/);

    // The count of ranks is part of what the cache compares.
    const counted = (ranks) => client.exec("sh", ["-c", 'echo >> "$0"', rig.path("runs")], { ranks, cache: true });
    for (const ranks of [2, 2, 3]) await counted(ranks);
    expect(linesOf(rig.path("runs"))).toHaveLength(5);

    // Now the first mpiexec is MPICH's, and there is no other.
    const bin = rig.path("bin");
    await execa("sh", ["-c", 'mkdir "$0"; ln -s /usr/bin/mpiexec.hydra /usr/bin/hydra_pmi_proxy "$0"', bin]);
    const onlyMpich = { ranks: 2, env: { PATH: bin } };
    await expect(client.exec(programs.openMpi, [], onlyMpich)).rejects.toThrow(
      /built with Open MPI, whose mpiexec is not/,
    );
    const hidden = client.exec("/usr/bin/env", [programs.openMpi], { ranks: 3, env: { PATH: `${bin}:/usr/bin` } });
    await expect(hidden).rejects.toThrow(/the wrong MPI \(batchpool-took-this-program-for-MPICH\)/);
    const printing = client.exec("sh", ["-c", "env >&2; exit 1"], { ranks: 1 });
    await expect(printing).rejects.toThrow(/^Command failed(?!.*the wrong MPI)/s);
  });

  test("run as steps on two nodes, beside the workers' own step", async ({ rig }) => {
    const cluster = rig.slurm({ cores: 2, nodes: 2, memory: "1GB" });
    const client = await clientOf(cluster);
    await checkCommands(client, rig, { ranks: 3 });
    await checkEndings(client, rig, { ranks: 3 });
    expect(await stepsOfTasks(cluster.workers[0].jobId)).toEqual([]);
    const hosts = sortedLines(await client.exec("hostname", [], { nodes: 2 }));
    expect(hosts).toEqual(cluster.workers.map(({ host }) => host).sort());
    // As at a site whose nodes share Slurm's TmpFS.
    const sharing = client.exec(programs.openMpi, [], { nodes: 2, env: { SLURM_PMIX_TMPDIR: rig.directory } });
    await expect(sharing).rejects.toThrow(/could not start a rank.*SLURM_PMIX_TMPDIR/);
    await expect(client.exec("true", [], { ranks: 5 })).rejects.toMatchObject({ code: "UNSATISFIABLE" });
  });

  test("run side by side and beside a function, each with its own GPU", async ({ rig }) => {
    const client = await clientOf(rig.slurm({ queue: "gpu", cores: 7, gpus: 2, memory: "2GB" }));
    const meeting = rig.path("meeting");
    const meet = 'echo >> "$0"; until [ $(wc -l < "$0") = 5 ]; do sleep 0.1; done';
    const script = ["-c", `${meet}; echo "$OMP_NUM_THREADS:$CUDA_VISIBLE_DEVICES"`, meeting];
    const [wide, narrow, plain] = await Promise.all([
      client.exec("sh", script, { ranks: 2, cores: 2, gpus: 1, memory: "200MB" }),
      client.exec("sh", script, { ranks: 2, gpus: 1, memory: "200MB" }),
      client.submit(
        async (line, path) => {
          const { execFileSync } = await import("node:child_process");
          return execFileSync("sh", ["-c", line, path]).length;
        },
        meet,
        meeting,
      ),
    ]);
    expect([wide.stdout, narrow.stdout, plain]).toBeOneOf([
      ["2:0\n2:0", "1:1\n1:1", 0],
      ["2:1\n2:1", "1:0\n1:0", 0],
    ]);
    expect((await client.exec("sh", ["-c", 'echo "[$CUDA_VISIBLE_DEVICES]"'], { ranks: 1 })).stdout).toBe("[]");
  });

  test.for([0, 1])("end on all nodes and run again when the worker of rank %i is killed", async (rank, { rig }) => {
    const cluster = rig.slurm({ cores: 1, nodes: 3, memory: "500MB" });
    const client = await clientOf(cluster);
    await cluster.waitForWorkers(3);
    const script =
      '[ $BATCHPOOL_TASK_ATTEMPT = 1 ] || exit 0; echo $SLURM_PROCID $SLURMD_NODENAME $$ >> "$0"; exec sleep 200';
    const future = client.exec("sh", ["-c", script, rig.path("ranks")], { nodes: 2 });
    await until(() => linesOf(rig.path("ranks")).length === 2);
    const ranks = linesOf(rig.path("ranks"))
      .sort()
      .map((line) => line.split(" "));

    // As when a node's whole step is killed: the worker, its runners and their sruns get no chance to clean up.
    const { jobId } = cluster.workers[0];
    const { stdout } = await execa("test/lab/slurm-lab", ["on", ranks[rank][1], "scontrol", "listpids", `${jobId}.0`]);
    const pids = [...stdout.matchAll(/^(\d+)\s/gm)]
      .map(([, pid]) => pid)
      .filter((pid) => !/slurmstepd/.test(nameOf(pid)));
    for (const signal of ["STOP", "KILL"]) await execa("kill", [`-${signal}`, ...pids], { reject: false });

    await future;
    expect(await future.info()).toMatchObject({ attempts: 2 });
    await until(() => !ranks.some(([, , pid]) => isRunning(pid)));
  });

  test("a task's own srun frees its CPUs when the task times out or crashes", async ({ rig }) => {
    const cluster = rig.slurm({ cores: 2, processes: 1, memory: "500MB" });
    const client = await clientOf(cluster);
    await cluster.waitForWorkers(1);
    const { jobId } = cluster.workers[0];
    const own = client.exec("sh", ["-c", 'srun -n1 -c2 sleep 200; touch "$0"', rig.path("went on")], { timeout: "2s" });
    await expect(own).rejects.toMatchObject({ code: "TIMEOUT" });
    expect(await stepsOfTasks(jobId)).toEqual([]);
    expect(existsSync(rig.path("went on"))).toBe(false);

    const crashing = client.submit(async () => {
      const { spawn } = await import("node:child_process");
      const srun = spawn("srun", ["-n1", "-c2", "sh", "-c", "echo; exec sleep 200"]);
      await new Promise((resolve) => srun.stdout.once("data", resolve));
      process.kill(process.pid, "SIGKILL");
    });
    await expect(crashing).rejects.toMatchObject({ code: "TASK_CRASHED" });
    expect(await stepsOfTasks(jobId)).toEqual([]);
  });

  test("a task's own mpirun spans its job without waiting, and a site's launcher gets the task's nodes", async ({
    rig,
  }) => {
    const mpiLauncher = "mpiexec.mpich -launcher slurm -n {ranks} -hosts {slots}";
    const client = await clientOf(rig.slurm({ cores: 2, nodes: 2, memory: "500MB", mpiLauncher }));
    expect((await client.exec("mpirun.mpich", ["-np", 3, programs.mpich])).stdout).toBe("size 3 sum 3");
    for (const mpirun of ["mpirun.mpich", "mpirun.openmpi"]) {
      expect(new Set(sortedLines(await client.exec(mpirun, ["-np", 2, "hostname"]))).size).toBe(2);
    }
    expect((await client.exec(programs.mpich, TRICKY_WORDS, { ranks: 3 })).stdout).toBe(
      `size 3 sum 3 ${TRICKY_OUTPUT}`,
    );
    expect(new Set(sortedLines(await client.exec("hostname", [], { ranks: 4 }))).size).toBe(2);
  });

  test("batchpool run spans an allocation, and is a laptop with --system local", async ({ onTestFinished }) => {
    const { directory } = userProject({}, onTestFinished);
    const script = `cli() { node "$CLI" "$@"; }
      cli run --system allocation -j 2 --task-ranks 2 --task-nodes 2 --checkpoint done -- "$MPICH" ::: a b
      cli tasks --json >tasks.json
      cli run --system local --task-ranks 2 -- mpirun ::: a
      cli run --system allocation -- mpirun.openmpi --oversubscribe -np {} hostname ::: 4 | sort -u | wc -l
      cli run --system local --task-ranks 3 --checkpoint done -- "$MPICH" ::: a b
      srun -N1 -n1 node "$CLI" run --system local -j 2 --task-ranks 2 -- sh -c 'echo "$1:$SLURM_STEP_ID"' sh ::: a b`;
    const env = { CLI: join(ROOT, "dist/cli.js"), MPICH: programs.mpich };
    const salloc = ["--quiet", "--nodes=2", "--ntasks-per-node=1", "--mem=500M", "sh", "-c", script];
    const { stdout, stderr } = await execa("salloc", salloc, { cwd: directory, env });
    expect(stdout.split("\n")).toEqual(["size 2 sum 1 [a]", "size 2 sum 1 [b]", "2", "a:", "a:", "b:", "b:"]);
    expect(stderr).toMatch(/mpirun a: Each rank would start its own mpirun/);
    expect(stderr).toMatch(/own mpirun.*--task-ranks/);
    expect(stderr).toMatch(/CHECKPOINT_MISMATCH.*--task-ranks/);
    expect(stderr.match(/Nothing shows which MPI `\w+`/g)).toEqual(["Nothing shows which MPI `sh`"]);
    const [task] = JSON.parse(readFileSync(join(directory, "tasks.json"), "utf8"));
    expect(task.otherHosts).toEqual([expect.stringMatching(/^node/)]);
  });
});

function nameOf(pid) {
  return existsSync(`/proc/${pid}/comm`) ? readFileSync(`/proc/${pid}/comm`, "utf8") : "";
}
