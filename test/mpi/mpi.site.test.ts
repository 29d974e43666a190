// The site has no MPI, so its ranks are shells.
import { beforeAll, expect, test } from "vitest";
import { installAtSite, runAtSite } from "../lab/site.js";

beforeAll(installAtSite, 180_000);

test("tasks on two nodes are bound to different cores, write outputs, and are held to their memory", async () => {
  const { tasks, output, starved, steps } = await runAtSite(
    "mpi",
    `import { execSync } from "node:child_process";
    import { readFileSync } from "node:fs";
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
    await client.exec("sleep", [200], { nodes: 2, timeout: "2s" }).catch(() => {});
    const steps = execSync("squeue --steps --noheader --format=%j").toString();
    await cluster.close();
    console.log(JSON.stringify({
      tasks: results.map(({ stdout }) => stdout.split("\\n").sort()),
      output: readFileSync("out.a", "utf8"),
      starved: { ...starved, message: starved.message },
      steps,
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
  expect(steps).not.toContain("batchpool-mpi");
});
