import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { describe, expect } from "vitest";
import { fixture, lab, linesOf, test, until } from "./support.js";

const WITHIN_MS = 10_000;
const NODE_FLAGS = ["--enable-source-maps", "--expose-gc", "--title", "sweep"];

function startDriver(rig, ending, options) {
  const all = { directory: rig.directory, jobName: rig.jobName, cores: 1, ...options };
  return execa("node", [fixture("driver.js"), ending, JSON.stringify(all)], { reject: false, detached: true });
}

const isEmpty = async (rig) => (await rig.queue()).length === 0;

describe.concurrent("a driver's jobs, and only those, are gone", () => {
  test.for([
    ["close", undefined, { exitCode: 0 }],
    ["throw", undefined, { exitCode: 1 }],
    ["exit", undefined, { exitCode: 7 }],
    ["signal", "SIGINT", { signal: "SIGINT" }],
    ["signal", "SIGTERM", { signal: "SIGTERM" }],
    ["signal", "SIGHUP", { signal: "SIGHUP" }],
    ["signal", "SIGKILL", { signal: "SIGKILL" }],
    ["handler", "SIGINT", { exitCode: 42 }],
  ])("after %s %s", async ([ending, signal, status], { rig }) => {
    const sameName = ["--parsable", "--hold", `--job-name=${rig.jobName}`, "--wrap=true"];
    const { stdout: bystander } = await execa("sbatch", sameName);
    const driver = startDriver(rig, ending);
    const connectionFile = String(await once(driver.stdout, "data")).trim();
    expect(await rig.queue()).toHaveLength(3);

    // To the whole process group, as a terminal does it.
    if (signal) process.kill(-driver.pid, signal);
    else driver.stdin.end();
    expect(await driver).toMatchObject(status);
    await until(async () => (await rig.queue()).length === 1, WITHIN_MS);
    expect(await rig.queue()).toEqual([`${bystander} PENDING`]);
    // The guardian deletes this file last, once scancel has returned.
    await until(() => !existsSync(`${dirname(connectionFile)}/driver.json`), WITHIN_MS);
    const left = readdirSync(dirname(connectionFile));
    expect(left.filter((name) => !/\.(sh|log|gitignore)$/.test(name))).toEqual(["record"]);
    expect(left.filter((name) => name.endsWith(".log"))).toHaveLength(1);
  });

  test("after SIGKILL during a submission", async ({ rig }) => {
    const slow = 'touch "$0.called"; sleep 3; sbatch --hold "$@" > "$0.id"; touch "$0.done"';
    const driver = startDriver(rig, "submitting", { submitCommand: rig.program("sbatch", slow) });
    await until(() => existsSync(rig.path("sbatch.called")));
    driver.kill("SIGKILL");
    await until(() => existsSync(rig.path("sbatch.done")));
    await until(() => isEmpty(rig), WITHIN_MS);
    expect(await rig.queue("all")).toEqual([expect.stringMatching(/ CANCELLED$/)]);
  });

  test.for([1, 6])("after close during a submission that takes %i s", async (seconds, { rig }) => {
    const slow = `touch "$0.called"; sleep ${seconds}; sbatch --hold "$@"; touch "$0.done"`;
    const cluster = rig.slurm({ submitCommand: rig.program("sbatch", slow) });
    const scaling = cluster.scale({ jobs: 1 });
    await until(() => existsSync(rig.path("sbatch.called")));
    await Promise.all([scaling, cluster.close()]);
    await until(() => existsSync(rig.path("sbatch.done")));
    await until(() => isEmpty(rig), WITHIN_MS);
    expect(await rig.queue("all")).toEqual([expect.stringMatching(/ CANCELLED$/)]);
  });

  test("after close, if a reply had no id and the job reached the queue only later", async ({ rig }) => {
    const garbles = rig.program("sbatch", 'printf "%s\\n" "$@" > "$0.words"; echo Thank you');
    const cluster = rig.slurm({ submitCommand: garbles });
    await expect(cluster.scale({ jobs: 1 })).rejects.toMatchObject({ code: "SUBMIT_FAILED" });
    await execa("sbatch", ["--hold", ...linesOf(rig.path("sbatch.words"))]);
    await cluster.close();
    expect(await rig.queue("all")).toEqual([expect.stringMatching(/ CANCELLED$/)]);
  });
});

describe.concurrent("at a site that has its own use for a job's comment", () => {
  const REPLACES_COMMENT = 'exec sbatch --hold "${@:1:$#-1}" --comment=billed "${@: -1}"';
  const fields = async (id) => (await execa("squeue", ["-h", "-j", id, "-o", "%j|%k"])).stdout;

  test("a killed driver's jobs are cancelled by their ids", async ({ rig }) => {
    const driver = startDriver(rig, "submitting", { submitCommand: rig.program("sbatch", REPLACES_COMMENT) });
    await once(driver.stdout, "data");
    const [id] = (await rig.queue())[0].split(" ");
    expect(await fields(id)).toBe(`${rig.jobName}|billed`);
    driver.kill("SIGKILL");
    await until(() => isEmpty(rig), WITHIN_MS);
  });

  test.for([
    ["name", "\\+bp\\S+"],
    ["none", ""],
  ])("with jobTag %s, a job whose reply was lost is found and cancelled", async ([jobTag, suffix], { rig }) => {
    const losesReply = rig.program("sbatch", 'sbatch --hold "$@" >> "$0.ids"; echo Socket timed out >&2; exit 1');
    const cluster = rig.slurm({ jobTag, submitCommand: losesReply, jobExtraDirectives: ["--comment=area=bio"] });
    await cluster.scale({ jobs: 1 });
    await until(() => cluster.jobs.length === 1);
    const [{ id }] = cluster.jobs;
    expect(await fields(id)).toMatch(new RegExp(`^${rig.jobName}${suffix}\\|area=bio$`));
    await cluster.close();
    expect((await execa("squeue", ["-h", "-t", "all", "-j", id, "-o", "%T"])).stdout).toBe("CANCELLED");
    expect(linesOf(rig.path("sbatch.ids"))).toEqual([id]);
  });

  test("close says that a job may remain, if its reply was lost and its tag replaced", async ({ rig }) => {
    const losesBoth = `(${REPLACES_COMMENT}) > "$0.id"; echo Socket timed out >&2; exit 1`;
    const cluster = rig.slurm({ submitCommand: rig.program("sbatch", losesBoth) });
    await cluster.scale({ jobs: 1 });
    await until(() => rig.notices.length > 0);
    await cluster.close();
    expect(rig.notices.at(-1)).toMatch(/had no clear reply.*such a job remains/);
    await execa("scancel", [`--name=${rig.jobName}`]);
  });

  test.for(["works", "fails"])("`stop` spares a job that has an old id, if squeue %s", async (squeue, { rig }) => {
    const hold = async (name) => (await execa("sbatch", ["--parsable", "--hold", "-J", name, "--wrap=true"])).stdout;
    const [ours, other] = [await hold(rig.jobName), await hold(`${rig.jobName}-master`)];
    // A record that claims both ids, as it would after they had come round.
    const jobs = [ours, other].map((id) => ({ id, name: rig.jobName, knownAt: Date.now() }));
    const record = { ...JSON.parse(readFileSync("test/daemon/fixtures/driver.json", "utf8")), jobs };
    mkdirSync(rig.path(".batchpool/dead"), { recursive: true });
    writeFileSync(rig.path(".batchpool/dead/driver.json"), JSON.stringify(record));
    utimesSync(rig.path(".batchpool/dead/driver.json"), 0, 0);
    if (squeue === "fails") rig.program("squeue", "exit 1");
    const env = { PATH: `${rig.directory}:${process.env.PATH}` };
    const { exitCode } = await execa("node", ["dist/cli.js", "stop", rig.directory], { env, reject: false });
    expect(await rig.queue()).toEqual([`${other} PENDING`]);
    expect(exitCode).toBe(squeue === "fails" ? 1 : 0);
    await execa("scancel", [other]);
  });
});

describe.concurrent("a master job", () => {
  const submit = async (rig, mode, ...args) => {
    const words = [...NODE_FLAGS, fixture("master.js"), rig.directory, rig.jobName, mode, "--submit", ...args];
    const master = JSON.parse((await execa("node", words)).stdout);
    await until(() => existsSync(rig.path("report.json")));
    return master;
  };

  test("is the script again, with its arguments and flags, and runs workers of its own", async ({ rig }) => {
    const { scriptPath, logPath, id } = await submit(rig, "map", "a b", "$(false)");
    await until(() => isEmpty(rig));
    expect(JSON.parse(readFileSync(rig.path("report.json"), "utf8"))).toEqual({
      ...{ squares: [1, 4, 9], args: ["a b", "$(false)"], execArgv: NODE_FLAGS },
      ...{ run: "7", isMaster: true, secondMaster: "SUBMIT_FAILED" },
    });
    await until(async () => (await rig.queue("all")).includes(`${id} COMPLETED`));
    expect([existsSync(scriptPath), existsSync(logPath)]).toEqual([true, true]);
  });

  test.for(["have", "have lost"])(
    "takes jobs that %s their tags with it when it is cancelled",
    async (tags, { rig }) => {
      const { id } = await submit(rig, "hold");
      const ids = (await rig.queue()).map((line) => line.split(" ")[0]);
      expect(ids).toHaveLength(4);
      if (tags === "have lost") await execa("scontrol", ["update", `job=${ids.join()}`, "Comment=billed"]);
      await execa("scancel", [id]);
      await until(() => isEmpty(rig), WITHIN_MS);
    },
  );

  test("is submitted by the command", async ({ rig }) => {
    const flags = ["--json", "--directory", rig.directory, "--job-name", rig.jobName];
    const args = [fixture("master.js"), "--", rig.directory, rig.jobName, "map", "--cores"];
    const { stdout } = await execa("node", ["dist/cli.js", "master", ...flags, ...args]);
    await until(async () => (await rig.queue("all")).includes(`${JSON.parse(stdout).id} COMPLETED`));
    const report = JSON.parse(readFileSync(rig.path("report.json"), "utf8"));
    expect(report).toMatchObject({ squares: [1, 4, 9], args: ["--cores"] });
  });

  test("that can never start is an error, and is withdrawn", async ({ rig }) => {
    const submitting = rig.slurm({ queue: "debug" }).submitMaster({ script: fixture("master.js"), walltime: "1h" });
    await expect(submitting).rejects.toMatchObject({ code: "JOB_FAILED", reason: "PartitionTimeLimit" });
    expect(await rig.queue()).toEqual([]);
  });

  test("gets its partition's limit, where that is below the default walltime", async ({ rig }) => {
    const { id, scriptPath } = await rig.slurm({ queue: "debug" }).submitMaster({ script: fixture("tasks.js") });
    expect(readFileSync(scriptPath, "utf8")).toContain("--time=00:05:00");
    await until(async () => (await rig.queue("all")).includes(`${id} COMPLETED`));
    expect(await rig.queue()).toEqual([]);
  });
});

test("workers leave after deathTimeout when the driver's host vanishes", async ({ rig }) => {
  const cluster = rig.slurm({ interface: "ib0", heartbeatTimeout: "3s", deathTimeout: "2s" });
  await cluster.scale({ jobs: 1 });
  await cluster.waitForWorkers(1);
  const [{ id }] = cluster.jobs;
  await lab("link", "login", "ib0", "down");
  try {
    // A job that the pool had cancelled would be CANCELLED.
    await until(async () => (await rig.queue("all")).includes(`${id} FAILED`));
  } finally {
    await lab("link", "login", "ib0", "up");
  }
});

test("jobs are cancelled once the controller is back, if it was down at close", async ({ rig }) => {
  const cluster = rig.slurm({ jobExtraDirectives: ["--hold"] });
  await cluster.scale({ jobs: 2 });
  await lab("controller", "stop");
  await cluster.close();
  expect(rig.notices).toContainEqual(expect.stringContaining("A background process keeps trying"));
  await until(() => existsSync(`${dirname(cluster.connectionFile)}/guardian.log`));
  await lab("controller", "start");
  await until(() => isEmpty(rig));
});
