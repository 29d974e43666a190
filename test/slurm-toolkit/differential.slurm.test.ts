// The parser and checkRequest against the real sbatch and controller.
import { checkRequest, parseJobScript } from "batchpool/slurm";
import { execa } from "execa";
import fc from "fast-check";
import { expect, test } from "vitest";
import { SBATCH_OPTIONS } from "../../src/slurm-toolkit/sbatch-options.js";
import { readSlurmTime } from "../../src/common/units.js";
import { jobScript } from "./arbitraries.js";

const sbatch = (input, ...args) => execa("sbatch", ["--parsable", "-o/dev/null", ...args], { input, reject: false });

/** The requests that Slurm made of a script, one for each component, or nothing if sbatch refused it. */
async function submitHeld(text) {
  const { failed, stdout: id } = await sbatch(text, "--hold", "--parsable");
  if (failed) return undefined;
  const { stdout } = await execa("scontrol", ["show", "job", id || (await lastJob())]);
  await execa("scancel", [id || (await lastJob())]);
  return stdout
    .trim()
    .split("\n\n")
    .map((record) => {
      const field = (name, rest = "\\S*") => new RegExp(`(?:^|\\s)${name}=(${rest})`).exec(record)?.[1];
      const [, amount, unit] = /(\d+)([MG]?)/.exec(field("MinMemoryNode") ?? "") ?? [];
      return {
        jobName: field("JobName", ".*"),
        comment: field("Comment", ".*")?.replace(/ $/, ""),
        timeSeconds: field("TimeLimit") === "UNLIMITED" ? 0 : readSlurmTime(field("TimeLimit")),
        memoryBytes: amount && amount * 2 ** (unit === "G" ? 30 : 20),
        cpusPerTask: Number(field("CPUs/Task")),
        nodes: parseInt(field("NumNodes")),
        partitions: field("Partition").split(",").sort(),
        ntasksPerNode: parseInt(field("NtasksPerN:B:S:C")),
        mailType: field("MailType")?.split(",").sort() ?? [],
        requeue: field("Requeue") === "1",
      };
    });
}

/** With -Q, sbatch prints no id. */
async function lastJob() {
  return (await execa("squeue", ["-h", "-tPD", "-S-i", "-o%A"])).stdout.split("\n")[0];
}

/** A request of ours, with the lab's defaults filled in. */
function asSlurmShowsIt(request, actual) {
  return {
    jobName: request.jobName ?? "sbatch",
    comment: request.comment,
    timeSeconds: request.timeSeconds ?? actual.timeSeconds,
    memoryBytes: request.memoryBytes,
    cpusPerTask: request.cpusPerTask ?? 1,
    nodes: request.nodes ?? 1,
    partitions: request.partitions?.toSorted() ?? ["batch"],
    ntasksPerNode: request.ntasksPerNode ?? 0,
    mailType: request.mailType?.filter((type) => type !== "NONE").sort() ?? [],
    requeue: request.requeue ?? true,
  };
}

async function compare(text) {
  const actual = await submitHeld(text);
  let request;
  try {
    request = parseJobScript(text).request;
  } catch (error) {
    if (error.code !== "INVALID_SCRIPT") throw error;
  }
  if (!request || (await checkRequest(request, [])).some(({ kind }) => kind === "exclusive")) {
    expect(actual, text).toBeUndefined();
    return "refused";
  }
  expect(actual, text).toBeDefined();
  const components = [request, ...(request.hetComponents ?? [])];
  expect(
    components.map((each, at) => asSlurmShowsIt(each, actual[at])),
    text,
  ).toEqual(actual);
  // With no time of its own, a job gets its partition's limit.
  if (request.timeSeconds === undefined) expect([300, 86_400, undefined], text).toContain(actual[0].timeSeconds);
  return "accepted";
}

test("random headers mean to us what they mean to sbatch", async () => {
  const verdicts = [];
  for (const text of fc.sample(jobScript, { seed: 7, numRuns: 400 })) verdicts.push(await compare(text));
  expect(verdicts.filter((verdict) => verdict === "accepted").length).toBeGreaterThan(200);
  expect(verdicts.filter((verdict) => verdict === "refused").length).toBeGreaterThan(30);
});

test("so do heterogeneous ones", async () => {
  const text =
    "#!/bin/sh\n#SBATCH -J a -t 7 -c2 --mem=100 -p debug --mail-type=END\n#SBATCH hetjob -N2\n#SBATCH -c3\n#SBATCH PACKJOB\n#SBATCH -J b hetjob -c4\ntrue\n";
  expect(await compare(text)).toBe("accepted");
});

test("the option table has every option of this sbatch, and knows which take a value", async () => {
  const { stderr } = await sbatch("", "--=");
  const names = [...stderr.matchAll(/'--([a-z-]+)'/g)].map(([, name]) => name);
  expect(names.length).toBeGreaterThan(100);
  for (const name of names) {
    const option = SBATCH_OPTIONS.find((each) => each.name === name);
    const { stderr } = await sbatch("", `--${name}`);
    expect([name, stderr.includes("requires an argument")]).toEqual([name, option?.value === "required"]);
  }
});

test("checkRequest finds a problem exactly when Slurm refuses a job or can never start it", async () => {
  const options = fc.record(
    {
      partition: fc.constantFrom("batch", "debug", "gpu", "gpu"),
      nodes: fc.constantFrom(1, 1, 2, 3, 4),
      ntasks: fc.constantFrom(1, 4, 8, 9, 16, 24, 25),
      "cpus-per-task": fc.constantFrom(1, 2, 3, 8, 9),
      time: fc.constantFrom("5", "6", "1-0", "1-0:1", "0"),
    },
    { requiredKeys: [] },
  );
  const more = fc.constantFrom(
    "",
    "",
    "--mem=16000",
    "--mem=16001",
    "--mem-per-cpu=4000",
    "--gres=gpu:2",
    "--gres=gpu:3",
    "--gres=gpu:v100:1",
    "-G2",
  );
  const verdicts = [];
  for (const [given, extra] of fc.sample(fc.tuple(options, more), { seed: 8, numRuns: 80 })) {
    const words = Object.entries(given).map(([name, value]) => `--${name}=${value}`);
    const text = `#!/bin/sh\n#SBATCH ${words.join(" ")} ${extra}\ntrue\n`;
    const { failed, stdout: id } = await sbatch(text);
    verdicts.push({ text, id, failed, problems: await checkRequest(parseJobScript(text).request) });
  }
  const waiting = async () => (await execa("squeue", ["-h", "-o%A %r"])).stdout.split("\n").filter(Boolean);
  await expect
    .poll(async () => (await waiting()).filter((row) => !/ Partition/.test(row)), { timeout: 120_000 })
    .toEqual([]);
  const never = new Set((await waiting()).map((row) => row.split(" ")[0]));
  const wrong = verdicts.filter(({ id, failed, problems }) => (failed || never.has(id)) !== problems.length > 0);
  expect(wrong).toEqual([]);
  expect(Math.min(never.size, verdicts.filter(({ problems }) => problems.length === 0).length)).toBeGreaterThan(5);
});
