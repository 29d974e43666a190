// What decides the jobs of a simulated world. `step` is called every second, and `close` at the end.
import { ScalingPolicy } from "../../src/cluster/policy/scaling-policy.ts";
import { SLOTS, WALLTIME_S, World } from "./world.js";

const NEED = { memoryBytes: 0, gpus: 0, resources: {} };
const WORKER = { cores: SLOTS, processes: SLOTS, ...NEED };
const ms = (seconds) => (seconds === undefined ? undefined : seconds * 1000);

/** The real scaling policy, with a stand-in for the poller at its default pace. */
export function batchpool(drawWait, goal, { jobArray = false, tickS = 1 } = {}) {
  const world = new World(drawWait, true);
  const policy = new ScalingPolicy("t-");
  const poller = { pauseS: 1, askedAt: 0, version: -1 };
  let hasNews = false;

  const actions = {
    submit: ({ pool, tag, count }) => {
      hasNews = true;
      tell({ type: "submitted", pool, tag, result: { status: "accepted", ids: world.submit(count, tag) } });
    },
    cancel: ({ ids }) => {
      world.cancel(ids);
      tell({ type: "cancelled", ids });
    },
    drain: ({ id }) => world.drain(id),
    pollSoon: () => (poller.pauseS = 1),
    explain: ({ id }) => {
      throw new Error(`Job ${id} was taken for a failure, and none fails here.`);
    },
  };
  function tell(event) {
    for (const instruction of policy.handle(event, ms(world.now))) actions[instruction.type]?.(instruction);
  }
  function poll() {
    if (world.jobs.size > 0 || policy.jobIds().length > 0) world.commands.query++;
    poller.pauseS = world.queueVersion === poller.version ? Math.min(poller.pauseS * 1.5, 30) : 1;
    Object.assign(poller, { askedAt: world.now, version: world.queueVersion });
    const jobs = new Map(Array.from(world.jobs.values(), (job) => [job.id, statusOf(job)]));
    tell({ type: "queried", answer: { jobs, askedAt: ms(world.now) } });
  }

  world.onLeft = (jobId, reason) => tell({ type: "workerLeft", jobId, reason });
  const config = { worker: WORKER, nodes: 1, walltimeMs: ms(WALLTIME_S), maxPendingJobs: Infinity, graceMs: 10_000 };
  policy.addPool({ name: "default", jobArray, ...config });
  tell({ type: "goal", pool: "default", goal });
  return {
    world,
    step() {
      if (world.now % tickS !== 0) return;
      if (world.now >= poller.askedAt + poller.pauseS) poll();
      const load = loadOf(world);
      do {
        hasNews = false;
        tell({ type: "tick", load });
      } while (hasNews);
    },
    close: () => world.cancel([...world.jobs.keys()]),
  };
}

function statusOf({ id, tag, startedAt, endsAt }) {
  const phase = startedAt === undefined ? "pending" : "running";
  return { id, tag, phase, state: phase, startedAt: ms(startedAt), endsAt: ms(endsAt) };
}

function loadOf(world) {
  const workers = [];
  let taskS = world.taskS;
  for (const { id, joinedAt, endsAt, tasks } of world.jobs.values()) {
    if (joinedAt === undefined) continue;
    workers.push({ jobId: id, resources: WORKER, joinedAt: ms(joinedAt), endsAt: ms(endsAt), running: tasks.size });
    if (world.completed === 0) for (const { startedAt } of tasks) taskS = Math.max(taskS ?? 0, world.now - startedAt);
  }
  const { waiting, running, unfinished, completed } = world;
  const demand = {
    name: "f",
    need: NEED,
    nodes: 1,
    waiting: waiting.length,
    running,
    taskMs: ms(taskS),
    poolTiers: [[{ pool: "default", tasksPerWorker: SLOTS }]],
    awaitsLargerNode: false,
  };
  return { demands: unfinished > 0 ? [demand] : [], workers, unfinished, completed, failed: 0, clients: 1 };
}

/**
 * dask's adaptive rule: enough threads to finish the outstanding work in five seconds, at most one for each task, with
 * half a second for a task that is not known yet. It grows at once, and shrinks after three votes in a row, jobs with
 * no worker first. Unlike dask, this version never stops a busy worker and notices every job that ends.
 */
export function daskRule(drawWait, maximumJobs) {
  const world = new World(drawWait, false);
  let votes = 0;
  return {
    world,
    step() {
      const threads = Math.min(world.unfinished, Math.ceil((world.unfinished * (world.taskS ?? 0.5)) / 5));
      const target = Math.min(Math.ceil(threads / SLOTS), maximumJobs);
      while (world.jobs.size < target) world.submit(1);
      votes = world.jobs.size > target ? votes + 1 : 0;
      if (votes < 3) return;
      const idle = [...world.jobs.values()].reverse().filter(({ tasks }) => tasks.size === 0);
      idle.sort((a, b) => (a.joinedAt !== undefined) - (b.joinedAt !== undefined));
      for (const { id } of idle.slice(0, world.jobs.size - target)) world.cancel([id]);
    },
    close: () => [...world.jobs.keys()].forEach((id) => world.cancel([id])),
  };
}
