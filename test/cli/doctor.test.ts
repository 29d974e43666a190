import { expect, test } from "vitest";
import { doctor, startDoctor } from "./doctor-support.js";

test("a laptop is well", async () => {
  const { exitCode, stdout } = await startDoctor(["--system=local", "--cores=1"]);
  expect(stdout).toMatch(/^ok +addon[^]*^ok +network[^]*All is well\.$/m);
  expect(stdout).toMatch(/ has \d+ CPU cores? with \d+ threads? \(.+\), [\d.]+ ?\w+ of memory and \d+ GPUs?/);
  expect(stdout).toMatch(/The job was given 1 CPU, [\d.]+ ?\w+ of memory and 0 GPUs\./);
  expect(exitCode).toBe(0);
});

test("a host with no batch commands is told so, and nothing is submitted", async () => {
  const { exitCode, statuses, failures } = await doctor([], { env: { PATH: "/nowhere" } });
  expect(statuses).toEqual({ commands: "failed", job: "skipped" });
  expect(failures).toMatchObject([{ option: "system", message: expect.stringContaining("no sbatch") }]);
  expect(exitCode).toBe(1);
});

test("a bad flag is wrong usage", async () => {
  expect(await startDoctor(["--memory=2"])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("`memory`") });
});
