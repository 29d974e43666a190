import { afterEach, beforeAll, expect, test } from "vitest";
import { installAtSite, runAtSite, siteLab } from "../lab/site.js";

const MiB = 2 ** 20;

beforeAll(installAtSite, 180_000);
afterEach(async () => expect(await siteLab("run", "squeue", "--noheader")).toBe(""));

test("two jobs run as an ordinary user over NFS, and each worker takes what its cgroup has", async () => {
  const { tasks, workers } = await runAtSite(
    "two-jobs",
    `import { execSync } from "node:child_process";
    import { availableParallelism, userInfo } from "node:os";
    import { Client, SLURMCluster } from "batchpool";

    // Without Slurm's variables for memory, only the cgroup can tell it.
    const cluster = new SLURMCluster({ jobScriptPrologue: ["unset SLURM_MEM_PER_CPU SLURM_MEM_PER_NODE"] });
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);
    const look = () => ({
      user: userInfo().username,
      fileSystem: execSync("stat -f -c %T .").toString().trim(),
      cpus: availableParallelism(),
    });
    const tasks = await new Client(cluster, { progress: false }).map(look, [0, 1]);
    const { workers } = cluster;
    await cluster.close();
    console.log(JSON.stringify({ tasks, workers }));`,
  );
  // The site's default is one core, which has two threads, and 500 MiB for each.
  const seen = { user: "user", fileSystem: "nfs", cpus: 2 };
  const given = { resources: { cores: 2, memoryBytes: 1000 * MiB, gpus: 0 } };
  expect(tasks).toEqual([seen, seen]);
  expect(workers).toMatchObject([given, given]);
});

test("a failing `module load` is named with its exit code, from a log named after the node, and jobStats finds it without accounting", async () => {
  const { code, message, stats } = await runAtSite(
    "failing-prologue",
    `import { execSync } from "node:child_process";
    import { SLURMCluster } from "batchpool";
    import { jobStats } from "batchpool/slurm";

    const cluster = new SLURMCluster({ jobName: "failing", memory: "300MB", 
      jobScriptPrologue: ["source /usr/share/lmod/lmod/init/bash", "module load nope/1.0"],
      jobExtraDirectives: ["--output=%N-%j.out"] });
    await cluster.scale({ jobs: 1 });
    const { code, message } = await cluster.waitForWorkers(1).catch((error) => error);
    await cluster.close();
    const [id] = execSync("squeue -h -t failed -n failing -o %i").toString().split("\\n");
    console.log(JSON.stringify({ code, message, stats: await jobStats(id) }));`,
  );
  expect(code).toBe("JOB_FAILED");
  expect(message).toMatch(/code 1\b[^]*node\d-\d+\.out[^]*Lmod[^]*failed with status 1 at: module load nope\/1\.0/);
  expect(stats).toMatchObject({ state: "FAILED", exitCode: 1, cpus: 2, memoryBytes: 300 * MiB, unknown: {} });
});

// One script, because each job takes long to start here. Its job has two runners and 600 MiB.
test("tasks and commands that fit a job only alone all finish, and one that never fits says so", async () => {
  const seen = await runAtSite(
    "memory",
    `import { readFileSync } from "node:fs";
    import { setTimeout as sleep } from "node:timers/promises";
    import { Client, SLURMCluster } from "batchpool";
    import { currentTask } from "batchpool/task";

    const notices = [];
    process.stderr.write = (text) => notices.push(String(text));
    const cluster = new SLURMCluster({ cores: 2, memory: "600MB" });
    await cluster.scale({ jobs: 1 });
    const client = new Client(cluster, { progress: false });
    const describe = ({ code, outOfMemory, reachedBytes, limitBytes, message }) => ({ code, outOfMemory, reachedBytes, limitBytes, message });

    async function hungry(mebibytes) {
      const held = Buffer.alloc(mebibytes * 2 ** 20, 1);
      await sleep(1500);
      return held.length > 0 && currentTask().attempt;
    }
    const attempts = await client.map(hungry, Array(6).fill(320));
    const tooLarge = await client.submit(hungry, 900).catch(describe);

    // dd fills a buffer of its block size, and keeps it until its reader takes the data.
    const command = (mebibytes) => client.exec("sh", ["-c", \`dd if=/dev/zero bs=\${mebibytes}M count=1 status=none | (head -c 1 >/dev/null; sleep 1; wc -c)\`]);
    const counts = (await Promise.all([command(320), command(320)])).map(({ stdout }) => Number(stdout) + 1);
    const truncated = await command(900).catch(describe);

    const scores = await client.submit(() => [process.ppid, process.pid].map((pid) => Number(readFileSync(\`/proc/\${pid}/oom_score_adj\`, "utf8"))));
    const jobIds = cluster.workers.map(({ jobId }) => jobId);
    const firstJob = cluster.jobs[0].id;

    await cluster.addPool("large", { memory: "1500MB" }).adapt({ maximumJobs: 1 });
    const moved = client.submit(hungry, 700);
    await moved;
    const { jobId, peakMemoryBytes } = await moved.info();
    const { pool } = cluster.jobs.find(({ id }) => id === jobId);
    await cluster.close();
    console.log(JSON.stringify({ attempts, tooLarge, counts, truncated, scores, jobIds, firstJob, pool, peakMemoryBytes, notices }));`,
  );
  const ranOut = {
    outOfMemory: true,
    limitBytes: 600 * MiB,
    reachedBytes: expect.toSatisfy((bytes) => bytes > 400 * MiB),
  };
  const kills = seen.attempts.reduce((sum, attempt) => sum + attempt - 1, 0);
  expect(seen.attempts).toHaveLength(6);
  expect(kills).toBeGreaterThanOrEqual(1);
  expect(kills).toBeLessThanOrEqual(3);
  expect(seen.notices.filter((notice) => /runs 1 at a time.*memory: "/.test(notice))).toHaveLength(1);
  expect(seen.tooLarge).toMatchObject({ code: "TASK_CRASHED", ...ranOut });
  expect(seen.counts).toEqual([320 * MiB, 320 * MiB]);
  // The pipeline exits with 0, although its first program was killed.
  expect(seen.truncated).toMatchObject({ code: "COMMAND_FAILED", ...ranOut });
  expect(seen.scores[1]).toBeGreaterThan(seen.scores[0]);
  expect(seen.jobIds).toEqual([seen.firstJob]);
  expect(seen.pool).toBe("large");
  expect(seen.peakMemoryBytes).toBeGreaterThan(700 * MiB);
});

test("a pipeline that loses a program between two samples is no success, and a job that files have filled is left", async () => {
  const { outcomes, innocent, jobIds } = await runAtSite(
    "unseen-kills",
    `import { execSync } from "node:child_process";
    import { Client, SLURMCluster } from "batchpool";

    const cluster = new SLURMCluster({ cores: 2, memory: "300MB" });
    await cluster.adapt({ maximumJobs: 1 });
    const client = new Client(cluster, { progress: false });
    const pipeline = "dd if=/dev/zero bs=400M count=1 status=none | wc -c";
    const outcomes = [];
    for (const start of [() => client.exec("sh", ["-c", pipeline]), () => client.submit(() => String(execSync(pipeline)))]) {
      outcomes.push(await start().catch(({ code, outOfMemory }) => ({ code, outOfMemory })));
    }

    const jobIds = [cluster.jobs[0].id];
    const fill = 'if [ "$BATCHPOOL_TASK_ATTEMPT" = 1 ]; then exec dd if=/dev/zero of=/dev/shm/left bs=1M count=400; fi';
    const filler = client.exec("sh", ["-c", fill]);
    await filler;
    jobIds.push((await filler.info()).jobId);
    const innocent = await client.map((x) => x + 1, [1, 2, 3]);
    await cluster.close();
    console.log(JSON.stringify({ outcomes, innocent, jobIds }));`,
  );
  expect(outcomes).toEqual([
    { code: "COMMAND_FAILED", outOfMemory: true },
    { code: "TASK_CRASHED", outOfMemory: true },
  ]);
  expect(jobIds[1]).not.toBe(jobIds[0]);
  expect(innocent).toEqual([2, 3, 4]);
});

test("over NFS, the driver sees each output at once, each node sees the present inputs, and a rerun submits no job", async () => {
  const seen = await runAtSite(
    "pipeline",
    `import * as fs from "node:fs";
    import { Client, SLURMCluster } from "batchpool";

    const cluster = new SLURMCluster({ cores: 1 });
    for (const node of ["node1", "node2"]) {
      await cluster.addPool(node, { resources: { [node]: 1 }, jobExtraDirectives: ["--nodelist=" + node] }).scale({ jobs: 1 });
    }
    await cluster.waitForWorkers(2);
    const on = (client, node, code, files) => client.exec("sh", ["-c", code], { resources: { [node]: 1 }, ...files });
    const steps = (client, out) => [
      on(client, "node1", "cat in >new; mv new mid", { inputs: ["in"], outputs: ["mid"] }),
      on(client, "node2", "cat mid >" + out, { inputs: ["mid"], outputs: [out] }),
    ];

    const client = new Client(cluster, { progress: false });
    const read = [];
    for (let round = 0; round < 4; round++) {
      const out = "round" + round + "/deep/out";
      // Each host remembers from here on that the name was absent, and what the old files held.
      await on(client, "node2", "cat mid " + out + "; true");
      if (fs.existsSync(out)) throw new Error("The output is there already.");
      fs.writeFileSync("draft", "text " + round);
      fs.renameSync("draft", "in");
      await Promise.all(steps(client, out));
      read.push(fs.readFileSync(out, "utf8"));
    }
    await on(client, "node1", "echo half >broken; exit 1", { outputs: ["broken"] }).catch(() => {});
    const incomplete = fs.readFileSync("broken.incomplete", "utf8");
    await cluster.close();

    const second = new SLURMCluster({ resources: { node1: 1, node2: 1 } });
    let submitted = 0;
    second.on("jobSubmitted", () => submitted++);
    await second.adapt({ maximumJobs: 1 });
    const again = steps(new Client(second), "round3/deep/out");
    await Promise.all(again);
    const states = await Promise.all(again.map(async (step) => (await step.info()).state));
    await second.close();
    console.log(JSON.stringify({ read, incomplete, states, submitted }));`,
  );
  expect(seen).toEqual({
    read: ["text 0", "text 1", "text 2", "text 3"],
    incomplete: "half\n",
    states: ["cached", "cached"],
    submitted: 0,
  });
});

// The site has no MPI, so these ranks are shells.
test("MPI tasks on two nodes are bound to different cores, write outputs, and are held to their memory", async () => {
  const { tasks, output, starved } = await runAtSite(
    "mpi",
    `import { readFileSync } from "node:fs";
    import { Client, SLURMCluster } from "batchpool";

    const cluster = new SLURMCluster({ cores: 4, nodes: 2, memory: "1GB" });
    await cluster.scale({ jobs: 1 });
    const client = new Client(cluster, { progress: false });
    const script = \`touch "at.$0.$SLURM_PROCID"; until [ $(ls at.* | wc -l) = 6 ]; do sleep 0.5; touch .; done
      [ $SLURM_PROCID = 1 ] && echo written > "out.$0"
      echo $(hostname) $(grep Cpus_allowed_list /proc/self/status | cut -f2)\`;
    const results = await Promise.all([
      client.exec("sh", ["-c", script, "a"], { nodes: 2, cores: 2, outputs: "out.a" }),
      client.exec("sh", ["-c", script, "b"], { nodes: 2, ranks: 4 }),
    ]);
    const starved = await client.exec("tail", ["/dev/zero"], { ranks: 1, memory: "30MiB" }).catch((error) => error);
    await cluster.close();
    console.log(JSON.stringify({
      tasks: results.map(({ stdout }) => stdout.split("\\n").sort()),
      output: readFileSync("out.a", "utf8"),
      starved: { ...starved, message: starved.message },
    }));`,
  );
  // CPUs 0 and 1 are the threads of one core.
  const wide = (cpus) => [`node1 ${cpus}`, `node2 ${cpus}`];
  const narrow = (first) => ["node1", "node2"].flatMap((node) => [`${node} ${first}`, `${node} ${first + 1}`]);
  expect(tasks).toBeOneOf([
    [wide("0-1"), narrow(2)],
    [wide("2-3"), narrow(0)],
  ]);
  expect(output).toBe("written\n");
  expect(starved).toMatchObject({
    outOfMemory: true,
    message: expect.stringMatching(/^`tail` ran out of memory on node\d: its ranks there outgrew their 30 MiB/),
  });
});
