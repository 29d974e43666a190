// The adapter against the stand-ins, which count connections and crash as OpenPBS does.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { createBatchSystem, loadSystem } from "../../../../src/batch/registry.js";
import { Allowance } from "../../../../src/batch/systems/pbs/allowance.js";
import { cancelTagged } from "../../../../src/batch/tags.js";
import { useStandIn } from "../../../lab/stand-in/install.js";
import { scratchDirectory } from "../../../support/scratch.js";
import { submitJob, writeProgram } from "../../support.js";

const inSite = (name) => join(process.env.STAND_IN_DIR, name);
const column = (jobs, field) => jobs.map((job) => job[field]);
const submit = (system, options) =>
  submitJob(system, scratchDirectory(), ["true"], { request: { queue: "stopped" }, ...options });

function switchOn(name) {
  writeFileSync(inSite(name), "");
  onTestFinished(() => rmSync(inSite(name), { force: true }));
}

/** What connected to the server during `work`, such as "qdel 7.pbs-1.lab". */
async function connectionsOf(work) {
  writeFileSync(inSite("connections"), "");
  await work();
  return readFileSync(inSite("connections"), "utf8").match(/(?<=^\d+ ).*/gm) ?? [];
}

describe("OpenPBS", () => {
  useStandIn("pbs");

  test("a query costs two connections, and names only our jobs, the server's first among them", async () => {
    const system = createBatchSystem("pbs");
    const ours = [await submit(system), await submit(system), await submit(system, { arraySize: 2 })];
    await submit(createBatchSystem("pbs"));
    const selection = { ids: ours.flatMap(({ ids }) => ids), tagPrefixes: [ours[0].tag.slice(0, -1)] };
    const connections = await connectionsOf(async () => {
      expect(column(await system.query(selection), "id")).toEqual(selection.ids);
    });
    expect(connections).toEqual(["qselect", "qstat 0.pbs-1.lab 1.pbs-1.lab 2[].pbs-1.lab"]);
  });

  test("cancelling takes a job that has gone, and parts of arrays, without crashing the server", async () => {
    const system = createBatchSystem("pbs");
    const [live, gone, whole, part] = await Promise.all(
      [undefined, undefined, 3, 3].map((arraySize) => submit(system, { arraySize })),
    );
    execFileSync("qdel", [gone.id]);
    const ids = [live.id, gone.id, ...whole.ids, part.ids[0], part.ids[2]];
    const connections = await connectionsOf(() => system.cancel(ids));
    expect(connections.filter((line) => line.startsWith("qdel")).sort()).toEqual(
      [live.id, gone.id, whole.id.replace("[1]", "[]"), part.ids[0], part.ids[2]].map((id) => `qdel ${id}`).sort(),
    );
    const left = (await system.query({ ids: [...ids, part.ids[1]] })).filter(({ phase }) => phase !== "ended");
    expect(column(left, "id")).toEqual([part.ids[1]]);

    onTestFinished(() => rmSync(inSite("down"), { force: true }));
    execFileSync("qdel", [part.ids[1], gone.id]);
    expect(existsSync(inSite("crashed")), "the stand-in does crash on such a list").toBe(true);
  });

  test("a job that qselect lists is alive, though qstat's cache lacks it", async () => {
    const system = createBatchSystem("pbs");
    const { id, tag } = await submit(system);
    switchOn("stale");
    expect(await system.query({ ids: [id], tagPrefixes: [tag] })).toMatchObject([{ id, tag, phase: "pending" }]);
    const other = createBatchSystem("pbs");
    expect(await other.query({ ids: [id] })).toMatchObject([{ id, phase: "unknown" }]);
    await expect(other.query({ tagPrefixes: [tag] })).rejects.toThrow("qstat does not know it yet");
    rmSync(inSite("stale"));
    expect(await cancelTagged(other, { tagPrefixes: [tag] })).toEqual([id]);
  });

  test("another process finds a job on another server by its tag", async () => {
    const system = createBatchSystem("pbs");
    const { id, tag } = await submit(system, { request: { queue: "stopped@far" } });
    const rebuilt = await loadSystem(JSON.parse(JSON.stringify(system)));
    expect(await cancelTagged(rebuilt, { tagPrefixes: [tag] })).toEqual([id]);
    expect(await system.query({ ids: [id] })).toEqual([]);
  });

  test.each([
    ["with a history", "history", "M", ["ended"]],
    ["without", "nothing", "Q", []],
  ])("a job that has moved to another server is followed to its end, %s", async (_, name, state, phasesAfter) => {
    switchOn(name);
    const system = createBatchSystem("pbs");
    const { id } = await submit(system);
    execFileSync("qmove", ["@peer", id]);
    expect(await system.query({ ids: [id] })).toMatchObject([{ id, state }]);
    await system.cancel([id]);
    expect(column(await system.query({ ids: [id] }), "phase")).toEqual(phasesAfter);
  });

  test("a qstat without -E is asked in the old way", async () => {
    switchOn("release-14");
    switchOn("history");
    const system = createBatchSystem("pbs");
    const { id } = await submit(system);
    expect(await system.query({ ids: [id] })).toMatchObject([{ id, reason: "Not Running: Queue not started." }]);
    await system.cancel([id]);
    expect((await system.outcomes([id])).get(id).result).toBe("cancelled");
  });

  test("one job that cannot be deleted does not spare the others, but an outage ends the attempt", async () => {
    const directory = scratchDirectory();
    const log = join(directory, "log");
    const ids = Array.from({ length: 9 }, (_, at) => `${at}.pbs`);
    async function triesWith(complaint) {
      writeFileSync(log, "");
      const qdel = writeProgram(directory, "qdel", `echo "$1" >>'${log}'; echo "${complaint}" >&2; exit 1`);
      await expect(createBatchSystem("pbs", { cancelCommand: [qdel] }).cancel(ids)).rejects.toThrow(complaint);
      return readFileSync(log, "utf8").trim().split("\n").length;
    }
    expect(await triesWith("qdel: Server could not connect to MOM")).toBe(9);
    expect(await triesWith("Couldn't connect to cluster: pbs")).toBe(4);
  });
});

test("an allowance gives its burst at once, and then keeps to its rate", () => {
  const allowance = new Allowance(120, 5);
  const times = [];
  for (let now = 0; times.length < 1000; times.push(now)) {
    now += allowance.delayMs(1, now);
    allowance.spend(1, now);
  }
  expect([times[119], Math.round(times[999]), times.filter((time) => time < 60_001).length]).toEqual([0, 176_000, 420]);
  expect(allowance.available(3_600_000)).toBe(120);
});
