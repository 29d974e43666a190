import { beforeAll, expect, test } from "vitest";
import { installAtSite, runAtSite } from "../lab/site.js";

beforeAll(installAtSite, 180_000);

test("the login host follows what a command on a node prints, over NFS, while it runs", async () => {
  const { stdout, hosts } = await runAtSite(
    "follow",
    String.raw`import { spawn } from "node:child_process";
    import { once } from "node:events";
    import { writeFileSync } from "node:fs";
    import { hostname } from "node:os";
    import { Client, SLURMCluster } from "batchpool";

    const cluster = new SLURMCluster({ runName: "followed" });
    await cluster.scale({ jobs: 1 });
    const words = ["node_modules/batchpool/dist/cli.js", "logs", "followed", "--task=talker", "--follow"];
    const logs = spawn("node", words, { stdio: ["ignore", "pipe", "inherit"] });
    const closed = once(logs, "close");
    let stdout = "";
    // The command goes on only when its line has been seen here. Left alone, NFS would send that after 30 s.
    logs.stdout.on("data", (data) => {
      stdout += data;
      writeFileSync("seen-" + stdout.trim().split("\n").at(-1), "");
    });
    const script = "for n in 1 2; do echo $n; until ls | grep -q seen-$n; do sleep 0.2; done; done; echo end";
    const client = new Client(cluster, { progress: false, name: "talker", timeout: "25s" });
    await client.exec("sh", ["-c", script]);
    await closed;
    const hosts = [hostname(), cluster.workers[0].host];
    await cluster.close();
    console.log(JSON.stringify({ stdout, hosts }));`,
  );
  expect(stdout).toBe("1\n2\nend\n");
  expect(hosts[0]).not.toBe(hosts[1]);
});
