// What the commands use.
export { runDaemon } from "./daemon.js";
export { findScheduler } from "./find.js";
export { planFor } from "./plan.js";
export { locateProject, stopCommand } from "./project.js";
export type { SchedulerStatus } from "./questions.js";
export { readStatus } from "./status.js";
export { stopProject, type StopReport } from "./stop.js";
