// For a worker that the user starts by hand inside a job, where no script of ours has exported what the job was given.
import { commandOutput } from "../host/batch-command.js";
import { BUILT_IN_SYSTEMS } from "./registry.js";
import { grantVariables } from "./script.js";

/** The variables that our job script would have exported, in the job that this environment belongs to. */
export async function grantedToThisJob(env: NodeJS.ProcessEnv): Promise<[name: string, value: string][]> {
  for (const { jobVariables, granted } of BUILT_IN_SYSTEMS.values()) {
    if (!granted || !(jobVariables.marker in env)) continue;
    // The user may have started a worker for each of the job's processes, as a launcher does.
    const variables = grantVariables(granted({ request: {}, hasLauncher: true }));
    const script = variables.map(([, shell]) => `echo "${shell}"`).join("\n");
    const values = (await commandOutput(["/bin/sh", "-c", script], { env })).split("\n");
    // Related systems share a marker, and only the right one finds its variable for the cores.
    if (values[0]) return variables.map(([name], index) => [name, values[index] ?? ""]);
  }
  return [];
}
