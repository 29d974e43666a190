import { logTail } from "../batch/outcome.js";
import { Monitor } from "../monitor/monitor.js";
import { Recorder } from "../monitor/recorder.js";
import type { JobView } from "../protocol/views.js";
import type { SchedulerServer } from "../scheduler/server.js";

/** Records what the scheduler sees from now on. The recorder still has to be told of jobs and of the load. */
export function monitor(className: string, server: SchedulerServer, jobs: () => JobView[]): Monitor {
  const recorder = new Recorder(Date.now());
  server
    .on("workerJoined", (worker) => recorder.onWorkerJoined(worker))
    .on("workerLeft", ({ id }, reason) => recorder.onWorkerLeft(id, reason, Date.now()))
    .on("spans", (spans) => recorder.onSpans(spans))
    .on("tasksFailed", (failures) => recorder.onFailures(failures))
    .on("usage", (id, usage) => recorder.onUsage(id, usage, Date.now()));
  // The bundler puts an underscore before the name of a class that refers to itself.
  const title = className.replace(/^_/, "");
  return new Monitor({ title, recorder, load: () => server.load(), running: () => server.running(), jobs, logTail });
}
