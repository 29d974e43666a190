import { readdirSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test, vi } from "vitest";
import { runProject } from "./run-support.js";

const PATIENCE = { timeout: 60_000, interval: 200 };
const queued = async () => (await execa("squeue", ["-h", "-t", "PD,R"], { lines: true })).stdout;

test("it fills all of --jobs, gives jobs up at the tail, and leaves none after Ctrl-C", async () => {
  // The first command never ends. The others end once the test has seen as many run at once as three jobs can hold.
  const job = "touch started/$1; until [ $1 != 0 -a -e go ]; do sleep 0.1; done";
  const { cli, write, runs, directory } = runProject({ "job.sh": job, "started/.keep": "" });
  const items = Array.from({ length: 40 }, (_, index) => String(index));
  const flags = ["--jobs", "3", "--cores", "4", "--task-cores", "2", "--memory", "1GB", "--walltime", "5m"];
  const running = cli(["run", ...flags, "sh", "job.sh", ":::", ...items]);
  onTestFinished(() => running.kill("SIGKILL"));
  const started = () => readdirSync(join(directory, "started")).length - 1;

  await vi.waitFor(() => expect(started()).toBe(6), PATIENCE);
  expect(await queued()).toHaveLength(3);
  write({ go: "" });
  await vi.waitFor(async () => expect([started(), (await queued()).length]).toEqual([40, 1]), PATIENCE);
  running.kill("SIGINT");
  expect((await running).signal).toBe("SIGINT");
  expect(await queued()).toEqual([]);
  expect(await runs()).toMatchObject([{ end: { reason: "cancelled" }, tasks: { done: 39, cancelled: 1 } }]);
});
