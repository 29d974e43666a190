// Made-up events of a run's record, and the snapshots that they add up to.
import { GiB } from "../../src/common/units.js";
import { RunHistory } from "../../src/monitor/fold/run-history.js";
import { takeSnapshot } from "../../src/monitor/take-snapshot.js";
import { NO_TASKS } from "../../src/protocol/task-totals.js";

export const HOUR = 3_600_000;

export const job = (event, id, at, more = {}) => ({ type: "job", at, event, job: { id: String(id), ...more } });

export const worker = (id, joinedAt, { resources, ...more } = {}) => ({
  type: "worker",
  at: joinedAt,
  worker: {
    ...{ id: String(id), jobId: String(id), pool: "default", host: "node", joinedAt, ...more },
    resources: { cores: 4, processes: 4, memoryBytes: 16 * GiB, ...resources },
  },
});

export const workerLeft = (id, reason, at) => ({ type: "workerLeft", at, workerId: String(id), reason });

export const span = (id, slot, endedAt, busyMs, more = {}) => ({
  ...{ type: "span", workerId: String(id), slot, client: 1, name: "f", cores: 1 },
  ...{ startedAt: endedAt - busyMs, endedAt, busyMs, tasks: 1, failures: 0, ...more },
});

let batches = 0;
export const attempt = (startedAt, endedAt, end, more = {}) => ({
  ...{ number: 1, workerId: "1", slot: 0, host: "node", jobId: "1", batch: ++batches, position: 0 },
  ...{ startedAt, endedAt, end, ...more },
});

export const task = (id, state, attempts, more = {}) => ({
  ...{ type: "task", id, client: 1, name: "f", code: "f", index: id, item: `item${id}`, state },
  ...{ at: attempts.at(-1)?.endedAt ?? 0, attempts, ...more },
});

export const progress = (at, tasks, more = {}) => ({
  ...{ type: "progress", at, tasks: { ...NO_TASKS, ...tasks }, workers: 1, runners: 4, ...more },
});

export function snapshotOf(events, clock = 0, state = "running") {
  const history = new RunHistory(0);
  let latest = progress(0, {});
  for (const event of events) {
    history.add(event);
    if (event.type === "progress") latest = event;
  }
  const header = { title: "Test", startedAt: 0, driver: { host: "login" } };
  return takeSnapshot(history, { status: { state, header, progress: latest }, clock, locate: (error) => error });
}
