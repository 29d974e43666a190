import { expandVariables } from "../batch/script.js";
import { programPath } from "../common/package.js";
import { asUserSpells } from "../common/paths.js";
import { MiB } from "../common/units.js";
import type { WorkerSettings } from "./options.js";

export const DEFAULT_POOL = "default";

export function workerProgram({ nodePath = asUserSpells(process.execPath) }: WorkerSettings): string[] {
  return [nodePath, asUserSpells(programPath("worker.cjs"))];
}

/** The flags that follow the connection file, except `--local-directory`, whose value a shell must expand. */
export function workerFlags(pool: string, settings: WorkerSettings): string[] {
  const { cores, memory, gpus, processes, resources = {}, deathTimeout, walltime, nodeOptions = [] } = settings;
  const flags = {
    pool,
    cores,
    memory: memory && exactSize(memory),
    gpus,
    processes,
    "death-timeout": deathTimeout && `${deathTimeout / 1000}s`,
    walltime: walltime ? `${walltime}s` : undefined,
    "mpi-launcher": settings.mpiLauncher,
  };
  return [
    ...Object.entries(flags).flatMap(([flag, value]) => (value === undefined ? [] : [`--${flag}`, String(value)])),
    ...Object.entries(resources).map(([name, count]) => `--resources=${name}=${count}`),
    ...nodeOptions.map((option) => `--node-options=${option}`),
  ];
}

/** Not rounded, or a task that asks for all of its pool's memory would not fit the pool's workers. */
function exactSize(bytes: number): string {
  return bytes % MiB === 0 ? `${bytes / MiB}MiB` : `${bytes}B`;
}

/** Adds `--local-directory` to a command that no job script runs. Its variables expand where the command starts. */
export function withLocalDirectory(command: string[], localDirectory: string | undefined): string[] {
  if (localDirectory === undefined) return command;
  const word = expandVariables(localDirectory);
  if (typeof word === "string") return [...command, "--local-directory", word];
  return ["/bin/sh", "-c", `exec "$@" --local-directory ${word.shell}`, "sh", ...command];
}
