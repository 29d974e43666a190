// Hundreds of jobs on Torque, whose qstat connects once for each. Its replies are made in memory, to keep this quick.
import { expect, test } from "vitest";
import { PbsQueue } from "../../../../src/batch/systems/pbs/queue.js";
import { StatusCommands } from "../../../../src/batch/systems/pbs/status-commands.js";

function torque(ourCount, otherCount) {
  const jobs = new Map();
  const described = [];
  async function run([program, ...args]) {
    const states = args.includes("-s") ? args.at(-1) : "QRC";
    const listed = [...jobs.keys()].filter((id) => states.includes(jobs.get(id).state));
    if (program === "qselect") return { stdout: listed.join("\n"), stderr: "" };
    const ids = args.filter((arg) => jobs.has(arg));
    described.push(...ids);
    const record = (id) =>
      `Job Id: ${id}\n    Job_Name = ${jobs.get(id).name}\n    job_state = ${jobs.get(id).state}\n`;
    return { stdout: ids.map(record).join("\n"), stderr: "" };
  }
  const queue = new PbsQueue(new StatusCommands("torque", [], run));
  const ids = Array.from({ length: ourCount }, (_, at) => `${at + 1}.t`);
  for (const [at, id] of ids.entries()) {
    jobs.set(id, { name: `a+bp1-${at}`, state: "Q" });
    queue.noteAccepted(`bp1-${at}`, [id], false);
  }
  for (let at = 0; at < otherCount; at++) jobs.set(`${9000 + at}.t`, { name: "other", state: "Q" });
  return { jobs, described, queue, ids, query: () => queue.query({ ids, tagPrefixes: ["bp1-"] }) };
}

test("a query describes few jobs, those that have changed first, and still lists them all", async () => {
  const { jobs, described, ids, query } = torque(500, 500);
  jobs.get("400.t").state = "R";
  jobs.get("450.t").state = "C";
  jobs.delete("3.t");
  const rows = await query();
  expect(rows.map(({ id }) => id)).toEqual(ids.filter((id) => id !== "3.t"));
  expect(rows.filter(({ phase }) => phase !== "pending")).toMatchObject([
    { id: "400.t", phase: "running" },
    { id: "450.t", phase: "ended" },
  ]);
  expect(described.length).toBeLessThanOrEqual(20);
  expect(ids).toEqual(expect.arrayContaining(described));
});

test("after an unclear submission, the user's other jobs are described once, to find its tag", async () => {
  const { jobs, described, queue, query } = torque(1, 5);
  jobs.set("77.t", { name: "a+bp1-77", state: "Q" });
  queue.noteUncertain("bp1-77");
  for (let round = 0; round < 2; round++) expect(await query()).toMatchObject([{ id: "1.t" }, { id: "77.t" }]);
  expect(described.filter((id) => id === "9000.t")).toHaveLength(1);
});
