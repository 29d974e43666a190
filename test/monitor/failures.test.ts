import { expect, test } from "vitest";
import { FAILURE_LIMITS } from "../../src/monitor/fold/failures.js";
import { range } from "../support/local.js";
import { attempt, snapshotOf, task } from "./events.js";

const failed = (id, item, error, more) => task(id, "failed", [attempt(0, 1, "failed")], { item, error, ...more });
const thrown = (message, more) => ({ name: "Error", message, ...more });
const exited = (exitCode, line, stderr) => [
  line,
  thrown(`Command failed with exit code ${exitCode}: ${line}\n${stderr}`, { exitCode }),
  { isCommand: true },
];
const countsOf = ({ failureGroups }) => failureGroups.map(({ kind, tasks }) => `${tasks} ${kind}`);

test.each([
  ["numbers", ["1", thrown("residual 0.5 at step 12")], ["2", thrown("residual -3 at step 7")]],
  [
    "the item",
    ["liver", thrown("no reads in /data/liver.fq")],
    ["left lung", thrown("no reads in /data/left lung.fq")],
  ],
  ["a field of the item", ["{ organ: 'liver' }", thrown("bad liver")], ["{ organ: 'lung' }", thrown("bad lung")]],
  ["a command's argument", exited(1, "cat ab", "cat: ab: not found"), exited(1, "cat cd", "hm\ncat: cd: not found")],
  ["a file in a script", exited(1, "sh -c 'cat a.fq'", "no a.fq"), exited(1, "sh -c 'cat b.fq'", "no b.fq")],
])("errors that differ only in %s are one group", (_, one, other) => {
  expect(countsOf(snapshotOf([failed(1, ...one), failed(2, ...other)]))).toEqual(["2 failed"]);
});

test.each([
  ["words", ["1", thrown("disk full")], ["2", thrown("bad input")]],
  ["class", ["1", thrown("bad")], ["2", thrown("bad", { name: "TypeError" })]],
  ["cause", ["1", thrown("bad", { cause: thrown("full") })], ["2", thrown("bad", { cause: thrown("empty") })]],
  ["exit code", exited(1, "run a", "stop"), exited(2, "run b", "stop")],
  ["what a script says", exited(1, "sh -c 'die disk full'", "disk full"), exited(1, "sh -c 'die bad row'", "bad row")],
])("errors that differ in %s are not", (_, one, other) => {
  expect(countsOf(snapshotOf([failed(1, ...one), failed(2, ...other)]))).toEqual(["1 failed", "1 failed"]);
});

test("of many failures the first are kept, a rare one is not crowded out, and all are counted", () => {
  const word = (number) => number.toString(26).replaceAll(/\d/g, (digit) => "qrstuvwxyz"[digit]);
  const snapshot = snapshotOf([
    ...range(10_000).map((id) => failed(id, String(id), thrown(`seed ${id}`))),
    failed(10_000, "", thrown("rare")),
    ...range(10_000).map((id) => failed(20_000 + id, "", thrown(`unlike ${word(id)}`))),
  ]);
  const { failureGroups, failures } = snapshot;
  const idsOf = (group) => failures.flatMap((row) => (row.group === group.number ? [row.id] : [])).reverse();
  expect([idsOf(failureGroups[0]), idsOf(failureGroups[1])]).toEqual([range(FAILURE_LIMITS.examplesOfGroup), [10_000]]);
  expect(failureGroups.reduce((sum, { tasks }) => sum + tasks, 0)).toBe(20_001);
  expect(failureGroups.findIndex(({ isMixed }) => isMixed)).toBe(FAILURE_LIMITS.groupsOfEachKind);
  expect(JSON.stringify(snapshot).length).toBeLessThan(100_000);
});

test("a task is retried, failed or dependent, and never two of them", () => {
  const bad = attempt(0, 1, "failed", { cause: "Error: flaky" });
  const events = [1, 2].map((id) => task(id, "waiting", [bad]));
  expect(countsOf(snapshotOf(events))).toEqual(["2 retried"]);
  const snapshot = snapshotOf([
    ...events,
    task(1, "done", [bad, attempt(1, 2, "done")]),
    task(2, "failed", [bad, attempt(1, 2, "failed")], { error: thrown("flaky") }),
    task(3, "failed", [], { error: thrown("flaky"), isDependent: true }),
  ]);
  expect(countsOf(snapshot)).toEqual(["1 failed", "1 dependent", "1 retried"]);
  expect(snapshot.failures.map(({ id, state }) => `${id} ${state}`)).toEqual(["3 failed", "2 failed", "1 done"]);
});
