// What a shared scheduler is asked, as JSON, and what it answers.
import type { JobView, WorkerView } from "../protocol/views.js";

export type DaemonRequest =
  /** A client is about to connect. */
  { type: "use"; idleTimeoutMs?: number } | { type: "status" } | { type: "dashboard" };

export interface SchedulerStatus {
  host: string;
  pid: number;
  version: string;
  startedAt: number;
  connectionFile: string;
  /** Absent if it runs in the foreground. */
  logPath?: string;
  workersFrom: string;
  idleTimeoutMs: number;
  /** How soon it ends, while it has no client and no task. */
  endsInMs?: number;
  /** Why it submits no more jobs. The next `ensureScheduler` makes it try again. */
  failure?: string;
  clients: number;
  tasks: { running: number; waiting: number; completed: number; failed: number };
  jobs: JobView[];
  workers: WorkerView[];
  /** In answer to `dashboard`. */
  dashboardUrl?: string;
}
