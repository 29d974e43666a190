// What every adapter but Slurm's, which has a fuller test of its own, must do with its batch system.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test, vi } from "vitest";
import { createBatchSystem, loadSystem } from "../../src/batch/registry.js";
import { cancelTagged } from "../../src/batch/tags.js";
import { isOver, isRunning, submitJob, waitForJob, waitForOutcome } from "./support.js";

const SLEEP = ["sleep", "200"];

/**
 * `site` has the directive that holds a job (`hold`), options that are `refused` with the words `refusal`,
 * a request that gets `stuck` for `stuckReason`, and `outage()`, which gives the function that ends it.
 */
export function testAdapter(name, site) {
  const system = createBatchSystem(name);
  const directory = mkdtempSync(join(tmpdir(), "batchpool-test-"));
  afterAll(() => rmSync(directory, { recursive: true }));
  const submit = (command, options) => submitJob(system, directory, command, options);
  const held = { jobExtraDirectives: [site.hold] };
  const waitForLog = (path, text) =>
    vi.waitFor(() => expect(readFileSync(path, "utf8")).toContain(text), { timeout: 60_000 });
  async function outcomeOf(id) {
    const status = await waitForJob(system, id, isOver);
    return waitForOutcome(system, id, status);
  }

  test.concurrent.each(["plain", "a b", `c "d" 'e' #f %J, $(echo g) $JOB_ID \`h\``])(
    "runs a job whose paths and arguments hold %j",
    async (text) => {
      const place = join(directory, text);
      const command = ["bash", "-c", 'printf "%s\\n" "$BATCHPOOL_JOB_ID" "$PWD"; echo "$0" >&2', text];
      const request = { cores: 2, memoryBytes: 2 ** 28, walltimeSeconds: 600 };
      const { id, script, error } = await submitJob(system, place, command, { cwd: place, request });
      expect(error).toBeUndefined();
      await waitForJob(system, id, isOver);
      expect(script.logPath(id)).toBe(join(place, `job-${id}.log`));
      expect(readFileSync(script.logPath(id), "utf8")).toBe(`${id}\n${place}\n${text}\n`);
    },
  );

  test.concurrent("keeps the two streams apart when asked, and honours the shebang", async () => {
    const request = { log: join(directory, "out"), errorLog: join(directory, "err") };
    const options = { request, shebang: "#!/bin/bash -f", jobScriptPrologue: ["echo /* $#"] };
    const { id, script } = await submit(["bash", "-c", "echo bad >&2; exit 3"], options);
    expect(await outcomeOf(id)).toMatchObject({ result: "failed", exitCode: 3 });
    expect(script.logPath(id)).toBe(request.errorLog);
    expect([request.log, request.errorLog].map((path) => readFileSync(path, "utf8"))).toEqual(["/* 0\n", "bad\n"]);
  });

  test.concurrent("tells of a job that was cancelled, and takes a second cancellation calmly", async () => {
    const { id, script } = await submit(["bash", "-c", "echo ready; exec sleep 200"]);
    await waitForLog(script.logPath(id), "ready");
    expect((await waitForJob(system, id, isRunning)).startedAt).toBeCloseTo(Date.now(), -5.5);
    await system.cancel([id], { pendingOnly: true });
    expect(await cancelTagged(system, { ids: [id] })).toEqual([id]);
    await system.cancel([id]);
    expect((await outcomeOf(id)).result).toBe("cancelled");
    await system.cancel([id]);
  });

  test.concurrent.runIf(site.endsBySecond)("tells of a job that reached its walltime", async () => {
    const { id } = await submit(SLEEP, { request: { walltimeSeconds: 2 } });
    expect((await outcomeOf(id)).result).toBe("timeout");
  });

  test.concurrent("lets another process find a waiting job by its tag, and no other", async () => {
    const [ours, other] = await Promise.all([submit(SLEEP, held), submit(SLEEP, held)]);
    const rebuilt = await loadSystem(JSON.parse(JSON.stringify(system)));
    const found = await rebuilt.query({ tagPrefixes: [ours.tag.slice(0, -1)] });
    expect(found).toMatchObject([{ id: ours.id, tag: ours.tag, phase: "pending" }]);
    expect(found[0].stuck).toBeUndefined();
    await rebuilt.cancel([ours.id, other.id], { pendingOnly: true });
    await Promise.all([ours, other].map(({ id }) => waitForJob(system, id, isOver)));
  });

  test.concurrent("finds and cancels a job wherever its tag is", async () => {
    for (const jobTag of ["name", "none"]) {
      const { id, tag, name } = await submit(SLEEP, { ...held, jobTag });
      const [job] = await (await loadSystem(system.toJSON())).query({ ids: [id] });
      expect(job.tag).toBe(jobTag === "none" && system.needsTag ? undefined : tag);
      expect(job.name).toBe(name);
      if (name) expect(name).toBe(jobTag === "none" ? "test" : `test+${tag}`);
      await system.cancel([id]);
    }
  });

  test.concurrent.runIf(system.syntax.arrayIndex)("runs arrays, and cancels single elements", async () => {
    const command = ["echo", { shell: `"$BATCHPOOL_JOB_ID is ${system.syntax.arrayIndex}"` }];
    const [one, two, waiting] = await Promise.all([
      submit(command, { arraySize: 1 }),
      submit(command, { arraySize: 2 }),
      submit(SLEEP, { arraySize: 3, ...held }),
    ]);
    for (const { ids, script } of [one, two]) {
      for (const [at, id] of ids.entries()) await waitForLog(script.logPath(id), `${id} is ${at + 1}\n`);
    }
    await system.cancel([waiting.ids[1]], { pendingOnly: true });
    const left = (await system.query({ tagPrefixes: [waiting.tag] })).filter((job) => !isOver(job));
    expect(left.map(({ id, arrayIndex, tag }) => [id, arrayIndex, tag]).sort()).toEqual([
      [waiting.ids[0], 1, waiting.tag],
      [waiting.ids[2], 3, waiting.tag],
    ]);
    await system.cancel(waiting.ids);
  });

  test.concurrent("gives a refusal in the system's own words", async () => {
    const { status, error } = await submit(SLEEP, site.refused);
    expect([status, error.code]).toEqual(["refused", "SUBMIT_FAILED"]);
    expect(error.message).toContain(site.refusal);
  });

  test.concurrent.runIf(site.stuck)("explains a job that will never start", async () => {
    const { id } = await submit(SLEEP, { request: site.stuck });
    const job = await waitForJob(system, id, (job) => job.stuck);
    expect(`${job.stuck} ${job.reason}`).toContain(site.stuckReason);
    await system.cancel([id]);
  });

  test("takes a site's limit for back-pressure", async () => {
    const [options, lift] = site.limit?.() ?? [{ request: { queue: "limited" } }];
    const results = [];
    for (let count = 0; count < 3; count++) results.push(await submit(SLEEP, { ...held, ...options }));
    lift?.();
    expect(results.at(-1).status).toBe("limited");
    await system.cancel(results.flatMap(({ ids }) => ids ?? []));
  });

  test("never takes an outage for an answer", async () => {
    const { id } = await submit(SLEEP, held);
    const end = site.outage();
    const [submitted, untagged, ...others] = await Promise.allSettled([
      submit(SLEEP),
      submit(SLEEP, { jobTag: "none" }),
      system.query({ ids: [id] }),
      system.cancel([id]),
    ]);
    end();
    expect(submitted.value.status).toBe("uncertain");
    expect([untagged.value.status, untagged.value.isUntraceable ?? false]).toEqual(["uncertain", system.needsTag]);
    expect(others.map(({ reason }) => reason?.code)).toEqual(["COMMAND_FAILED", "COMMAND_FAILED"]);
    expect(await cancelTagged(system, { ids: [id] })).toEqual([id]);
  });

  test.each(["0", "all", "-u"])("refuses to cancel %j", async (id) => {
    await expect(system.cancel([id])).rejects.toMatchObject({ code: "INVALID_OPTION" });
  });
}
