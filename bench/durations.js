// What batching costs tasks that take time: how busy the runners are kept, and the makespan of uneven work.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { median, range, round, seconds, withWorkers } from "./support/measure.js";

const RUNNERS = 2;
const ROUNDS = 3;

/** Computes for `ms`, and gives how long that really took. */
function compute(ms) {
  const start = performance.now();
  while (performance.now() - start < ms);
  return performance.now() - start;
}

/** The makespan if each task, in order, went to the first free runner at no cost. */
function greedyMs(durations, busyUntil = new Array(RUNNERS).fill(0)) {
  for (const ms of durations) busyUntil[busyUntil.indexOf(Math.min(...busyUntil))] += ms;
  return Math.max(...busyUntil);
}

let seed = 1;
const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
const pareto = () => Math.min(2000, 0.5 / random() ** (1 / 1.1));

const WORKLOADS = {
  "10 ms each": range(1000).map(() => 10),
  "1 ms each": range(10_000).map(() => 1),
  "heavy tail (Pareto 1.1, 0.5 ms to 2 s)": range(4000).map(pareto),
  "10 µs, then 1 s from halfway": range(24).map((index) => (index < 12 ? 0.01 : 1000)),
  "5,000 of 10 µs, then 8 of 1 s": range(5008).map((index) => (index < 5000 ? 0.01 : 1000)),
};

/** Starts the runners, and then misleads the scheduler: the function has only ever been quick of late. */
async function mislead(client) {
  await client.map(compute, range(RUNNERS * 4).fill(60));
  await client.map(compute, range(2000).fill(0));
}

async function makespanMs(client, durations) {
  let taken;
  const ms = 1000 * (await seconds(async () => (taken = await client.map(compute, durations))));
  assert(taken.every((ms, index) => ms >= durations[index]));
  return ms;
}

await withWorkers(RUNNERS, async (client, cluster) => {
  await cluster.waitForWorkers(RUNNERS);
  const times = Object.fromEntries(Object.keys(WORKLOADS).map((name) => [name, []]));
  for (const name of range(ROUNDS).flatMap(() => Object.keys(WORKLOADS))) {
    await mislead(client);
    times[name].push(await makespanMs(client, WORKLOADS[name]));
  }
  const row = (durations, ms) => ({
    "makespan, s": round(ms / 1000),
    "busy share, %": round((100 * durations.reduce((a, b) => a + b)) / (RUNNERS * ms)),
    "makespan / greedy": round(ms / greedyMs(durations)),
  });
  console.table(
    Object.fromEntries(Object.entries(times).map(([name, all]) => [name, row(WORKLOADS[name], median(all))])),
  );
});

/** One worker starts with all of the work, and another is asked for a second later. */
function withLateJoiner(durations) {
  return withWorkers(1, async (client, cluster) => {
    await mislead(client);
    const start = performance.now();
    const makespan = makespanMs(client, durations);
    await sleep(1000);
    await cluster.scale({ jobs: 2 });
    await cluster.waitForWorkers(2);
    const joinedMs = performance.now() - start;
    return (await makespan) / greedyMs(durations, [0, joinedMs]);
  });
}

/** How long tasks of a higher priority wait, while a map keeps both runners busy. */
function urgentWaitsMs(durations) {
  return withWorkers(RUNNERS, async (client) => {
    await mislead(client);
    let isOver = false;
    const running = makespanMs(client, durations).finally(() => (isOver = true));
    const waits = [];
    for (await sleep(200); !isOver; await sleep(200 * random()))
      waits.push(1000 * (await seconds(() => client.with({ priority: 1 }).submit(() => 0))));
    await running;
    return waits;
  });
}

const changes = {};
for (const ms of [1, 10, 100]) {
  const durations = range(6000 / ms).fill(ms);
  const ratios = [];
  while (ratios.length < ROUNDS) ratios.push(await withLateJoiner(durations));
  const waits = await urgentWaitsMs(durations.concat(durations));
  changes[`${ms} ms each`] = {
    "late joiner: makespan / greedy": round(median(ratios)),
    "higher priority: median wait, ms": round(median(waits)),
    "worst, ms": round(Math.max(...waits)),
  };
}
console.table(changes);
