import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { invalidOption } from "../common/errors.js";
import { absolutePath, DEFAULT_DIRECTORY, workingDirectory } from "../common/paths.js";
import { listDirectory, storageFailed } from "../host/files.js";
import { joinShell } from "../common/shell.js";

const NAME = /^\w[\w.-]{0,63}$/;
const DIRECTORY = /\/|^\.\.?$|^~/;

/** A directory, or a name within one. Each user has at most one shared scheduler for it. */
export interface Project {
  root: string;
  /** For one of several in the same directory. */
  name?: string;
  /** Where its scheduler's lease and log are. */
  stateDirectory: string;
}

/** `project` is a path or a file URL of a directory, or else a name within the working directory. */
export function locateProject(project: unknown = "."): Project {
  const path = String(project).startsWith("file:") ? fileURLToPath(project as URL) : project;
  if (typeof path === "string" && DIRECTORY.test(path)) {
    const root = absolutePath(path);
    if (existsSync(root) && !statSync(root).isDirectory()) {
      const fix = 'It is a file. For a script\'s directory, write new URL(".", import.meta.url).';
      throw invalidOption("project", path, fix);
    }
    return projectAt(root);
  }
  if (typeof path === "string" && NAME.test(path)) return projectAt(workingDirectory(), path);
  const fix = 'Give a directory, such as "./analysis", or a name of up to 64 letters, digits, dots and dashes.';
  throw invalidOption("project", project, fix);
}

/** The project, and if it is a whole directory, the named ones in there too. */
export function withNamedProjects(project: Project): Project[] {
  if (project.name !== undefined) return [project];
  const prefix = `${stateName()}-`;
  const entries = listDirectory(clustersDirectory(project)).filter((entry) => entry.startsWith(prefix));
  return [project, ...entries.map((entry) => projectAt(project.root, entry.slice(prefix.length)))];
}

/** Where the project's clusters have their subdirectories, unless they are told otherwise. */
export function clustersDirectory({ root }: Pick<Project, "root">): string {
  return join(root, DEFAULT_DIRECTORY);
}

export function daemonLogPath({ stateDirectory }: Project): string {
  return join(stateDirectory, "scheduler.log");
}

/** How to stop its scheduler from the working directory, as words that follow "End it with". */
export function stopCommand(project: Project): string {
  const words = ["batchpool", "stop"];
  if (project.name !== undefined) words.push(project.name);
  else if (project.root !== workingDirectory()) words.push(project.root);
  const command = `\`${joinShell(words)}\``;
  const hasNamedOnes = withNamedProjects(project).length > 1;
  return hasNamedOnes ? `SIGTERM (${command} ends the named schedulers there too)` : command;
}

/** Makes the state directory, closed to other users and to git. */
export function prepareProject(project: Project): void {
  const { stateDirectory } = project;
  try {
    mkdirSync(clustersDirectory(project), { recursive: true });
    mkdirSync(stateDirectory, { recursive: true, mode: 0o700 });
    if (statSync(stateDirectory).uid !== process.getuid!()) throw new Error("it belongs to another user");
    writeFileSync(join(stateDirectory, ".gitignore"), "*\n");
  } catch (cause) {
    throw storageFailed("write", `in ${stateDirectory}`, cause, {
      advice: "Free some space, or choose another `project`.",
    });
  }
}

function projectAt(root: string, name?: string): Project {
  const stateDirectory = join(clustersDirectory({ root }), name === undefined ? stateName() : `${stateName()}-${name}`);
  return { root, name, stateDirectory };
}

/** Each user has a state directory of their own, since a group often shares a project's directory. */
function stateName(): string {
  return `scheduler-${process.getuid!()}`;
}
