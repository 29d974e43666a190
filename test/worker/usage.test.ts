import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { MiB } from "../../src/common/units.js";
import { sampleProcesses, usageOf } from "../../src/worker/usage.js";

const PROGRAM = `
  process.title = "a) b (c";
  const held = Buffer.alloc(${200 * MiB}, 1);
  while (process.cpuUsage().user + process.cpuUsage().system < 400_000);
  console.log("ready");
  process.stdin.on("end", () => held.length).resume();`;

test.runIf(process.platform === "linux")("a runner's usage includes the programs that it starts", async () => {
  const runner = spawn("sh", ["-c", '"$0" -e "$1"; true', process.execPath, PROGRAM], { detached: true });
  onTestFinished(() => void runner.stdin.end());
  await once(runner.stdout, "data");
  const usage = usageOf(sampleProcesses([runner.pid]));
  const alone = usageOf(sampleProcesses([]));
  expect(usage.runnerPeakBytes / MiB).toBeGreaterThan(200);
  expect(usage.runnerPeakBytes / MiB).toBeLessThan(300);
  expect((usage.rssBytes - alone.rssBytes) / MiB).toBeGreaterThan(200);
  expect(usage.cpuMs - alone.cpuMs).toBeGreaterThan(250);
  expect(alone.runnerPeakBytes).toBe(0);
});
