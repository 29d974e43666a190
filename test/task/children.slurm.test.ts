import { Client } from "batchpool";
import { currentTask } from "batchpool/task";
import { expect } from "vitest";
import { test } from "../cluster/support.js";

test("`adapt` adds a job for a child that does not fit beside its parent, and large values cross", async ({ rig }) => {
  const cluster = rig.slurm({ cores: 1, walltime: "5m", memory: "500MB" });
  cluster.adapt({ minimumJobs: 0, maximumJobs: 2 });
  const options = { memory: "300MB", progress: false };
  const { parent, child, length } = await new Client(cluster, options).submit(async () => {
    const { client, jobId } = currentTask();
    const double = (bytes) => ({ child: currentTask().jobId, bytes: Buffer.concat([bytes, bytes]) });
    const { child, bytes } = await client.with(options).submit(double, Buffer.alloc(1e6));
    return { parent: jobId, child, length: bytes.length };
  });
  expect(length).toBe(2e6);
  expect([parent, child]).toEqual([expect.stringMatching(/^\d+$/), expect.stringMatching(/^\d+$/)]);
  expect(child).not.toBe(parent);
});
