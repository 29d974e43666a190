import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as batchpool from "batchpool";
import * as slurm from "batchpool/slurm";
import { afterAll, describe, expect, test } from "vitest";
import { pages, read, ROOT, withoutFences } from "./pages.js";
import { captures, entries, flagsByCommand, optionsOf, sectionAt, sectionsOf } from "./reference.js";

const CLUSTER_TABLES = [
  "api.md#options-of-every-cluster",
  "api.md#options-of-batch-clusters",
  "api.md#options-of-one-batch-system",
];

const linksOf = (page) => captures(withoutFences(read(page)), /\]\((?!\w+:)([^)]+)\)/g);
const without = (names, others) => names.filter((name) => !others.includes(name));
const optionEntries = (...places) => places.flatMap((place) => entries(place, "Option"));

/** Fails for a name that has no entry, and for an entry that names nothing real. */
function expectSameNames(actual, documented) {
  expect(actual).not.toEqual([]);
  const mismatch = { undocumented: without(actual, documented), unknown: without(documented, actual) };
  expect(mismatch).toEqual({ undocumented: [], unknown: [] });
}

/** The names that a file exports, read from its source, because types do not exist at run time. */
function exportsOf(path) {
  const text = read(path);
  return [
    ...captures(text, /^export (?:type )?\{([^}]+)\}/gm).flatMap((list) => captures(list, /(\w+)\s*(?:,|$)/g)),
    ...captures(text, /^export (?:async )?(?:interface|type|class|function|const) (\w+)/gm),
    ...captures(text, /^export (?:type )?\* from "(.+)\.js"/gm).flatMap((from) =>
      exportsOf(join(dirname(path), `${from}.ts`)),
    ),
  ];
}

test.each(pages())("the links of %s lead somewhere", (page) => {
  const broken = linksOf(page).filter((link) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor !== undefined && !sectionsOf(target).has(anchor));
  });
  expect(broken).toEqual([]);
});

test("the README links to every page", () => {
  expect(["README.md", ...linksOf("README.md")]).toEqual(expect.arrayContaining(pages()));
});

test("every error code has an entry", () => {
  const codes = captures(read("src/common/errors.ts"), /^ {2}\| "(\w+)"/gm);
  expectSameNames(codes, entries("troubleshooting.md#error-codes", "Code"));
});

test("every event has an entry", () => {
  expectSameNames(captures(read("src/cluster/events.ts"), /^ {2}(\w+): \[/gm), entries("api.md#events", "Event"));
});

test.each([
  ["src/index.ts", batchpool],
  ["src/slurm.ts", slurm],
])("every function and class of %s has an entry, and the API page names every type", (path, module) => {
  const documented = [
    ...entries("api.md#clusters", "Class"),
    ...["tasks", "stages", "batch-systems"].flatMap((anchor) => entries(`api.md#${anchor}`, "Export")),
    ...entries("api.md#batchpoolslurm", "Function"),
  ];
  const values = Object.keys(module);
  expect(without(values, documented)).toEqual([]);

  expect(exportsOf(path)).toEqual(expect.arrayContaining(values));
  const named = captures(withoutFences(read("docs/api.md")), /`([^`]+)`/g);
  expect(without(exportsOf(path), [...values, ...named])).toEqual([]);
});

describe("every option has an entry:", () => {
  // Every call below is refused for its unknown option, so nothing starts.
  const cluster = new batchpool.LocalCluster();
  const client = new batchpool.Client(cluster);
  const task = () => {};
  const job = { name: "job", command: "true" };
  const submitStage = (jobs, options) => batchpool.submitStage("stage", jobs, { system: "local", ...options });
  const optionsOfClass = (name) => optionsOf((options) => new batchpool[name](options));
  afterAll(() => cluster.close());

  test("LocalCluster", async () => {
    expectSameNames(await optionsOfClass("LocalCluster"), optionEntries(CLUSTER_TABLES[0]));
  });

  test("the batch clusters", async () => {
    const classes = Object.keys(batchpool).filter((name) => batchpool[name].fromConfig);
    const options = await Promise.all(classes.map(optionsOfClass));
    expectSameNames(options.flat(), optionEntries(...CLUSTER_TABLES));
  });

  test("AllocationCluster", async () => {
    const documented = optionEntries(...CLUSTER_TABLES, "shared-scheduler.md#allocationcluster");
    expect(without(await optionsOfClass("AllocationCluster"), documented)).toEqual([]);
  });

  test("map, stream and exec", async () => {
    const map = await optionsOf((options) => client.map(task, [], options));
    const stream = await optionsOf((options) => client.stream(task, [], options));
    const exec = await optionsOf((options) => client.exec("true", [], options));
    expectSameNames(map, optionEntries("tasks.md#options"));
    expectSameNames(without(stream, map), optionEntries("tasks.md#streams"));
    expectSameNames(without(exec, map), optionEntries("tasks.md#commands"));
  });

  test("the Slurm toolkit", async () => {
    const calls = [slurm.listNodes, slurm.availableNodes, slurm.listPartitions, (bad) => slurm.jobStats("1", bad)];
    const options = await Promise.all(calls.map(optionsOf));
    expectSameNames(options.flat(), optionEntries("api.md#batchpoolslurm"));
  });

  test.each([
    ["scaling.md#scale", "Option", (options) => cluster.scale(options)],
    ["scaling.md#adapt", "Option", (options) => cluster.adapt(options)],
    ["scaling.md#waiting-for-workers", "Option", (options) => cluster.waitForWorkers(1, options)],
    ["monitoring.md#the-dashboard", "Option", (options) => cluster.dashboard(options)],
    ["master-jobs.md#options", "Option", (options) => new batchpool.SLURMCluster().masterScript(options)],
    ["shared-scheduler.md#a-shared-scheduler", "Option", (options) => batchpool.ensureScheduler(options)],
    ["stages.md#options", "Option", (options) => submitStage([job], options)],
    ["stages.md#requests", "Field", (request) => submitStage([job], { request })],
    ["stages.md#jobs", "Field", (fields) => submitStage([{ ...job, ...fields }])],
  ])("%s", async (place, column, call) => {
    expectSameNames(await optionsOf(call), entries(place, column));
  });
});

test("every command has a section, and every flag an entry", async () => {
  const flags = await flagsByCommand();
  const clusterFlags = [...CLUSTER_TABLES, "commands.md#cluster-flags"].flatMap((place) => entries(place, "Flag"));
  // `script` has all of the cluster flags, and no others.
  expectSameNames(flags.get("script"), clusterFlags);

  for (const [command, actual] of flags) {
    const place = `commands.md#${command}`;
    const inherited = sectionAt(place).includes("(#cluster-flags)") ? clusterFlags : [];
    expect(entries(place, "Flag").sort(), command).toEqual(without(actual, inherited).sort());
  }
});
