// The programs and scripts that a command runs, as the driver sees them. Only the driver's view can decide whether a
// command is up to date, since no worker may be asked.
import { absolutePath, coveringPath } from "../../common/paths.js";
import { MiB } from "../../common/units.js";
import type { FileLook } from "../../host/file-viewer.js";
import type { StepOrder } from "../../protocol/step.js";
import type { ProjectPaths } from "../cache/project-paths.js";
import { looksLikeProgram, wordsOfCommand } from "./command-words.js";
import type { FileSurvey } from "./file-survey.js";
import { lineOf } from "./recipe.js";
import type { StepPlan } from "./step-plan.js";

/** A larger file is data with a script's name, such as a database's dump. Its size and time stand for its contents. */
const MAX_READ_BYTES = 256 * MiB;

export interface CommandPrograms extends Pick<StepOrder, "scripts" | "search"> {
  /** By a name that is looked for on the PATH, or by a path, which has a slash. */
  looks: Map<string, FileLook>;
}

/** Files that the step declares are left out. */
export function programsOf(plan: StepPlan, survey: FileSurvey, paths: ProjectPaths): CommandPrograms {
  const { command, cwd, inputs, outputs, log } = plan;
  const looks = new Map<string, FileLook>();
  if (command === undefined) return { looks, scripts: [] };
  const words = wordsOfCommand(lineOf(command.line));

  const search = { names: [...new Set(words.searched)], path: command.options.env?.PATH ?? null, cwd };
  for (const name of search.names) {
    const path = survey.findProgram(name, search.path ?? process.env.PATH, cwd);
    const look = path === undefined ? undefined : survey.lookAtProgram(path);
    if (look) looks.set(name, look);
  }

  const declared = new Set([...inputs, ...outputs, log]);
  const undeclared = (named: string[]): string[] => pathsOf(named, cwd).filter((path) => !coveringPath(path, declared));
  const scripts: string[] = [];
  for (const path of new Set([...undeclared(words.scripts), ...undeclared(words.others).filter(looksLikeProgram)])) {
    const look = survey.lookAtProgram(path);
    if (look === undefined) continue;
    const stored = paths.stored(path);
    looks.set(stored.includes("/") ? stored : `./${stored}`, look);
    scripts.push(path);
  }
  return { looks, scripts, search };
}

/** What words would name if they were paths. Only a `~/` is expanded: `~name` could be any text. */
export function pathsOf(words: string[], cwd: string): string[] {
  return words.map((word) => absolutePath(/^~(?!\/)/.test(word) ? `./${word}` : word, cwd));
}

export async function digestOfProgram(look: FileLook, survey: FileSurvey, plan: StepPlan): Promise<string> {
  return digestOfLargeProgram(look) ?? (await survey.read(look, plan)).digest;
}

/** Undefined for a file that is small enough to be read. */
export function digestOfLargeProgram({ size, modifiedAt }: Pick<FileLook, "size" | "modifiedAt">): string | undefined {
  return size > MAX_READ_BYTES ? `${size} ${modifiedAt}` : undefined;
}

/** By path. Null for a program that the driver cannot see. */
export async function digestsAt(
  paths: string[],
  survey: FileSurvey,
  plan: StepPlan,
): Promise<Record<string, string | null>> {
  const digests: Record<string, string | null> = {};
  for (const path of paths) {
    const look = survey.lookAtProgram(path);
    digests[path] = look ? await digestOfProgram(look, survey, plan) : null;
  }
  return digests;
}
