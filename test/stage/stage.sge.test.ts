import { runStage } from "batchpool";
import { expect, test } from "vitest";
import { scratchDirectory } from "../support/scratch.js";
import { stageContract } from "./contract.js";

const base = { system: "sge", pollInterval: "500ms" };
stageContract(base, "two words");

test("a killed job's record is waited for, however short `outputTimeout` is", async () => {
  const options = { ...base, directory: scratchDirectory(), outputTimeout: "10ms" };
  const { jobs } = await runStage("killed", [{ name: "a", command: "kill -9 $$" }], options);
  expect(jobs[0]).toMatchObject({ exitCode: 137, signal: 9 });
});
