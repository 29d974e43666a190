// A new job inherits the environment of whoever submits it. If the submitter is in a job itself, the variables that
// describe that job must not reach the new one.
import { GPU_VARIABLES } from "../host/gpus.js";
import type { DirectiveSetting } from "./system.js";

/** The variables that a batch system sets in its jobs. */
export interface JobVariables {
  /** A variable that is set in every job, and nowhere else. */
  marker: string;
  describesJob(name: string): boolean;
}

/** What our job scripts export, and what MPI launchers set on any system. */
const ON_EVERY_SYSTEM: JobVariables = {
  marker: "BATCHPOOL_JOB_ID",
  describesJob: (name) => /^(BATCHPOOL_(JOB|MASTER)|PMIX?_)/.test(name),
};

/** This process's environment, less what describes a job of any of these systems. */
export function environmentOutsideJob(systems: readonly JobVariables[]): NodeJS.ProcessEnv {
  const all = [ON_EVERY_SYSTEM, ...systems];
  const isInJob = all.some(({ marker }) => marker in process.env);
  const describesJob = (name: string): boolean => all.some((variables) => variables.describesJob(name));
  return withoutVariables(process.env, (name) => describesJob(name) || (isInJob && isGpuDeviceVariable(name)));
}

/** In a job, the batch system has set these. Outside one they are the user's own, and are passed on. */
export function isGpuDeviceVariable(name: string): boolean {
  return GPU_VARIABLES.some((variable) => variable === name);
}

export function withoutVariables(env: NodeJS.ProcessEnv, isDropped: (name: string) => boolean): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !isDropped(name)));
}

/**
 * The shell line that puts the submitter's search path, of which the job has a `copy`, before the job's own. PBS and
 * Grid Engine start a job in a login shell, whose profile may reset `PATH` although `-V` passed it on. There is no such
 * line if the header has no `-V`, or sets the variable with `-v`.
 */
export function restoreSearchPath(header: readonly DirectiveSetting[], name: string, copy: string): string[] {
  const inherits = header.some(({ option }) => option === "V");
  const isSet = header.some(({ option, value }) => option === "v" && new RegExp(`\\b${name}=`).test(value ?? ""));
  if (!inherits || isSet) return [];
  return [`case \${${copy}-} in "" | "\${${name}-}") ;; *) export ${name}="$${copy}\${${name}:+:$${name}}" ;; esac`];
}
