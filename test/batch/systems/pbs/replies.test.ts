// replies/ holds what a real OpenPBS 23.06.06 printed: NAME.out on stdout, NAME.err on stderr. It kept no history of
// jobs, unless the name says `history-on`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterEach, describe, expect, test, vi } from "vitest";
import { createBatchSystem } from "../../../../src/batch/registry.js";
import { outcomeInLog } from "../../../../src/batch/systems/pbs/outcomes.js";
import { readQstat } from "../../../../src/batch/systems/pbs/qstat.js";
import { readQselect } from "../../../../src/batch/systems/pbs/status-commands.js";
import { quoteShell } from "../../../../src/common/shell.js";
import { scratchDirectory } from "../../../support/scratch.js";
import { submitJob, writeProgram } from "../../support.js";

const pathOf = (name) => join(import.meta.dirname, "replies", name);
const reply = (name) => readFileSync(pathOf(name), "utf8");
const rows = (name) => readQstat("pbs", reply(`${name}.out`));
const results = (name) => rows(name).map(({ phase, outcome }) => outcome?.result ?? phase);

describe("qstat", () => {
  test.each([
    ["qstat-running", { id: "165.pbs", tag: "bp0123456789ab-1", phase: "running", node: "pbs" }],
    ["qstat-suspended", { phase: "running", state: "S" }],
    ["qstat-queued", { phase: "pending", reason: "Not Running: Queue not started." }],
    ["qstat-waiting", { phase: "pending", state: "W" }],
    ["qstat-held", { phase: "pending", reason: "held" }],
    ["qstat-array-held", { id: "171[1].pbs", arrayIndex: 1, phase: "pending", reason: "held" }],
    ["qstat-never", { stuck: expect.any(String), mayClearWithinMs: undefined }],
    ["history-on-qstat-x-exit-3", { outcome: { result: "failed", exitCode: 3 } }],
    ["history-on-qstat-x-qdel-queued", { outcome: { result: "cancelled" } }],
    ["history-on-qstat-x-qdel-running", { outcome: { result: "cancelled", signal: 15 } }],
    ["history-on-qstat-x-element-walltime", { outcome: { result: "timeout", reason: "It reached its walltime." } }],
  ])("%s", (name, job) => {
    expect(rows(name)).toMatchObject([job]);
  });

  test("a running job ends at its walltime", () => {
    const [{ startedAt, endsAt, submittedAt }] = rows("qstat-running");
    expect([submittedAt, endsAt - startedAt]).toEqual([new Date(2026, 11, 29, 3, 56, 11).getTime(), 300_000]);
  });

  test.each([
    ["history-off-qstat-array-never-ran", ["unknown", "running", "unknown"]],
    ["history-off-qstat-array-mixed", ["unknown", "unknown", "unknown", "unknown", "running"]],
    ["history-on-qstat-x-element-of-ended-array", ["unknown"]],
    ["history-on-qstat-x-element-deleted-queued", ["unknown", "unknown"]],
    ["history-on-qstat-array-mixed", ["completed", "failed", "failed", "cancelled", "running"]],
  ])("an element is never given its array's exit status: %s", (name, expected) => {
    expect(results(name)).toEqual(expected);
  });

  test("a variable's lines are not taken for fields or records", () => {
    const lines = "l1\n    comment = Can Never Run\n\nJob Id: 9.pbs\n    job_state = F\n";
    const output = reply("qstat-newline-in-variable.out");
    expect(readQstat("pbs", output.replace("l1\n", lines))).toEqual(readQstat("pbs", output));
    expect(readQstat("pbs", output)).toMatchObject([{ id: "205.pbs", reason: "held" }]);
  });

  test.each([
    ["no node is up", /\(R: 500 A: [^)]*\)/, "(R: 500 A: 0 T: 0)"],
    ["CycleCloud chooses the nodes", "    substate", "    Resource_List.ungrouped = false\n    substate"],
  ])('"Can Never Run" may pass where %s', (_, recorded, changed) => {
    const [job] = readQstat("pbs", reply("qstat-never.out").replace(recorded, changed));
    expect(job.mayClearWithinMs).toBeGreaterThan(60_000);
  });

  test("a record that is cut short, or a table, is no answer", () => {
    expect(readQstat("pbs", reply("qstat-running.out").slice(0, 100))).toBeUndefined();
    expect(readQstat("pbs", "Job id  Name  User  S\n7.pbs  a  user  R\n")).toBeUndefined();
  });
});

test("qselect's ids include job 0, and no word of a banner", () => {
  expect(readQselect(reply("qselect-job-zero.out"), "")).toEqual(["0.pbs"]);
  expect(readQselect(`Down on 12 May\n${reply("qselect-jobs.out")}`, "")).toHaveLength(7);
});

test.each([
  ["walltime 7 exceeded limit 5", "timeout"],
  ["mem 9000kb exceeded limit 5000kb", "out-of-memory"],
  ["node 1 (n2) requested job die, code 15009", "failed"],
])("PBS's own log tells of %j", (cause, result) => {
  expect(outcomeInLog(`output\n=>> PBS: job killed: ${cause}\n`).result).toBe(result);
});

describe("the adapter, given the replies", () => {
  afterEach(() => vi.unstubAllEnvs());
  const says = (name, status = 0) =>
    `cat ${quoteShell(pathOf(name))} ${name.endsWith(".err") ? ">&2" : ""}; exit ${status}`;
  function site(programs, settings) {
    const directory = scratchDirectory();
    for (const [name, body] of Object.entries({ qselect: "", qstat: "", ...programs }))
      writeProgram(directory, name, body);
    vi.stubEnv("PATH", `${directory}:${process.env.PATH}`);
    return createBatchSystem("pbs", settings);
  }

  test.each([
    ["qsub-limit-max-queued.err", 38, "limited"],
    ["qsub-limit-named-user.err", 38, "limited"],
    ["qsub-limit-threshold.err", 38, "limited"],
    ["qsub-limit-resource.err", 39, "limited"],
    ["qsub-unknown-queue.err", 170, "refused"],
    ["qsub-over-queue-limit.err", 188, "refused"],
    ["qsub-array-too-large.err", 3, "refused"],
    ["down-qsub.err", 162, "uncertain"],
    ["ports-exhausted.err", 255, "uncertain"],
  ])("%s, status %i, is %s", async (name, status, expected) => {
    expect((await submitJob(site({ qsub: says(name, status) }), scratchDirectory(), ["true"])).status).toBe(expected);
  });

  test.each([
    ["qdel-unknown.err", 153, "fulfilled"],
    ["history-on-qdel-finished.err", 35, "fulfilled"],
    ["history-off-qdel-element-ended.err", 55, "fulfilled"],
    ["qdel-mom-down.err", 222, "rejected"],
    ["down-qdel.err", 162, "rejected"],
  ])("a cancellation that gets %s, status %i, is %s", async (name, status, expected) => {
    const [settled] = await Promise.allSettled([site({ qdel: says(name, status) }).cancel(["0.pbs"])]);
    expect(settled.status).toBe(expected);
  });

  test.each([
    ["qstat-E-all-unknown.err", 153],
    ["history-on-qstat-finished.err", 35],
  ])("%s is an answer", async (name, status) => {
    expect(await site({ qstat: says(name, status) }).query({ ids: ["213.pbs"] })).toEqual([]);
  });

  test("a job that -E leaves out does not hide the others", async () => {
    const system = site({ qstat: `[[ $* == *202* ]] || exit 0; ${says("qstat-E-one-unknown.out")}` });
    const jobs = await system.query({ ids: ["202.pbs", "99999.pbs", "203[2].pbs"] });
    expect(jobs.map(({ id }) => id)).toEqual(["202.pbs", "203[2].pbs"]);
  });

  test("a server without a history has no records", async () => {
    expect(await site({ qstat: says("history-off-qstat-x-exit-0.err") }).outcomes(["179.pbs"])).toEqual(new Map());
  });

  test.each([{ qselect: says("down-qselect.err", 162) }, { qstat: says("down-qstat.err", 255) }])(
    "an outage is no answer: %#",
    async (programs) => {
      await expect(site(programs).query({ ids: ["1.pbs"] })).rejects.toMatchObject({ code: "COMMAND_FAILED" });
    },
  );

  test("a qstat that fails half way is not quoted beyond the job's variables", async () => {
    const error = await site({ qstat: says("qstat-running.out", 1) })
      .query({ ids: ["165.pbs"] })
      .catch((error) => error);
    expect(error.message).toContain("Job Id: 165.pbs");
    expect(inspect(error, { maxStringLength: null })).not.toMatch(/OLDPWD|PBS_O_/);
  });
});
