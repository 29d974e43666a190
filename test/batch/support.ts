import { chmodSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { vi } from "vitest";
import { explainEnds } from "../../src/batch/outcome.js";
import { renderJob } from "../../src/batch/script.js";
import { newTagPrefix } from "../../src/batch/tags.js";

/** Renders a job that runs `command`, logging into `directory`, and submits it. */
export async function submitJob(system, directory, command, { request, arraySize, jobTag, ...options } = {}) {
  mkdirSync(directory, { recursive: true });
  const log = { beforeId: join(directory, "job-"), afterId: ".log" };
  const array = arraySize ? true : undefined;
  const script = renderJob(system, { jobName: "test", cores: 1, log, array, ...request }, { command, ...options });
  const tag = `${newTagPrefix()}1`;
  const scriptPath = join(directory, `${tag}.sh`);
  writeFileSync(scriptPath, script.text, { mode: 0o700 });
  const result = await system.submit({ scriptPath, tag, jobTag, arraySize });
  return { ...result, id: result.ids?.[0], tag, script };
}

/** Waits until the queue's row for a job, which is undefined once the job is gone, passes `test`. */
export function waitForJob(system, id, test) {
  const look = async () => {
    const [job] = await system.query({ ids: [id] });
    if (!test(job)) throw new Error(`Job ${id} is still ${JSON.stringify(job)}`);
    return job;
  };
  return vi.waitFor(look, { timeout: 120_000, interval: 300 });
}

/** Waits until the system's records, which lag, tell how a job ended. */
export function waitForOutcome(system, id, status) {
  const look = async () => {
    const outcome = (await explainEnds(system, [{ id, status }])).get(id);
    if (outcome.state === "unknown") throw new Error(outcome.reason);
    return outcome;
  };
  return vi.waitFor(look, { timeout: 60_000, interval: 1000 });
}

export const isOver = (job) => !job || job.phase === "ended";
export const isRunning = (job) => job?.phase === "running";

/** Writes an executable shell script, and gives its path. */
export function writeProgram(directory, name, body) {
  const path = join(directory, name);
  writeFileSync(path, `#!/bin/bash\n${body}\n`);
  chmodSync(path, 0o755);
  return path;
}
