import { resolve } from "node:path";
import { askScheduler } from "../protocol/ask.js";
import { findScheduler } from "./find.js";
import { locateProject, withNamedProjects } from "./project.js";
import type { SchedulerStatus } from "./questions.js";

/** Of each scheduler that runs for a project. With no project, `BATCHPOOL_SCHEDULER` comes first. */
export async function readStatus(
  place: string | undefined,
  type: "status" | "dashboard",
): Promise<(SchedulerStatus & { name?: string })[]> {
  const named = place === undefined && process.env.BATCHPOOL_SCHEDULER;
  if (named) return [(await askScheduler(resolve(named), JSON.stringify({ type }))) as SchedulerStatus];
  const statuses = withNamedProjects(locateProject(place)).map(async (project) => {
    const found = await findScheduler(project, () => ({ type }));
    if (found.is === "unreachable") throw found.error;
    return found.is === "absent" ? [] : [{ name: project.name, ...(found.answer as SchedulerStatus) }];
  });
  return (await Promise.all(statuses)).flat();
}
