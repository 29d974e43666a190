import { RunWriter } from "../monitor/record/run-writer.js";
import type { SchedulerServer } from "../scheduler/server.js";
import type { Supervisor } from "./supervisor.js";

const JOB_EVENTS = { jobSubmitted: "submitted", jobStarted: "started", jobEnded: "ended" } as const;

interface RecordingOptions {
  name: string | undefined;
  title: string;
  onCancelRequest: () => void;
}

/** A writer that is told, from now on, what the scheduler and the supervisor see. */
export function recordRun(server: SchedulerServer, supervisor: Supervisor, options: RecordingOptions): RunWriter {
  const { name, title, onCancelRequest } = options;
  const writer = new RunWriter(
    { name, title },
    {
      progress: () => server.progress(),
      tellOfTasks: () => server.tellOfRunningTasks(),
      readValue: (stored) => server.readValue(stored),
      onCancelRequest,
    },
  );
  server
    .on("workerJoined", (worker) => writer.onWorker(worker))
    .on("workerLeft", ({ id }, reason) => writer.onWorkerLeft(id, reason))
    .on("spans", (spans) => writer.onSpans(spans))
    .on("tasks", (tasks) => writer.onTasks(tasks))
    .on("frames", (positions) => writer.onFrames(positions))
    .on("shortages", (shortages) => writer.onShortages(shortages))
    .on("usage", (id, usage) => writer.onUsage(id, usage));
  supervisor
    .on("job", (event, job) => writer.onJob(JOB_EVENTS[event], job))
    .on("load", ({ workers }) => {
      for (const worker of workers) writer.onWorker(worker);
      for (const job of supervisor.jobs()) writer.onJob("changed", job);
    });
  return writer;
}
