import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { SLURMCluster } from "../../src/index.js";
import { scratchDirectory } from "../support/scratch.js";

test("a master job that traces its commands keeps the guardian's text out of its log", () => {
  const cluster = new SLURMCluster({ directory: scratchDirectory() });
  const script = cluster.masterScript({ script: "fit.js", nodePath: "/bin/true" });
  const { status, stderr } = spawnSync("bash", ["-x", "-c", script], { encoding: "utf8" });
  expect(status).toBe(0);
  expect(stderr).toContain("--master");
  expect(stderr.length).toBeLessThan(10_000);
});

test("a master job that cannot read the guardian says so in its log", () => {
  const cluster = new SLURMCluster({ directory: scratchDirectory() });
  const script = cluster.masterScript({ script: "fit.js", nodePath: "/bin/true" });
  const { stderr } = spawnSync("bash", ["-c", script.replace("guardian.js", "away.js")], { encoding: "utf8" });
  expect(stderr).toMatch(/cat: .*away\.js/);
});
