import type { ProjectPaths } from "../cache/project-paths.js";
import type { TaskCache } from "../cache/task-cache.js";
import type { SurveyQueue } from "./survey-queue.js";
import type { WorkerDigests } from "./worker-digests.js";

/** What all the steps of one client share. */
export interface PipelineServices {
  cache: TaskCache;
  paths: ProjectPaths;
  surveys: SurveyQueue;
  digests: WorkerDigests;
  /** Of what the cluster's jobs run before they start a worker. */
  prologueKey: string;
}
