// The paths that a step declares.
import { existsSync, realpathSync } from "node:fs";
import { invalidOption } from "../../common/errors.js";
import { absolutePath, ancestorsOf, asUserSpells, coveringPath } from "../../common/paths.js";
import type { ParsedTaskOptions } from "../options.js";

/** All are absolute, and none occurs twice. */
export interface StepFiles {
  /** Where the task starts. */
  cwd: string;
  inputs: string[];
  outputs: string[];
  log?: string;
}

/** `projectDirectories` are those that must never be renamed, as an unfinished output is. */
export function filesOf(options: ParsedTaskOptions, cwd: string, projectDirectories: string[]): StepFiles {
  const resolveAll = (paths: string[] = []): string[] => [...new Set(paths.map((path) => resolveDeclared(path, cwd)))];
  const inputs = resolveAll(options.inputs);
  const outputs = resolveAll(options.outputs);
  const log = options.log === undefined ? undefined : resolveDeclared(options.log, cwd);

  const inputSet = new Set(inputs);
  const outputSet = new Set(outputs);
  const needed = new Set([cwd, ...projectDirectories].flatMap((directory) => [directory, ...ancestorsOf(directory)]));
  for (const output of outputs) {
    if (needed.has(output)) {
      throw invalidOption("outputs", output, "The run itself is in there. Name what the task writes in it.");
    }
    const outer = ancestorsOf(output).find((directory) => outputSet.has(directory));
    if (outer !== undefined) throw invalidOption("outputs", output, `It is within the output ${outer}. Leave it out.`);
    const input = coveringPath(output, inputSet);
    if (input !== undefined) throw overlap(input, output);
  }
  for (const input of inputs) {
    const output = ancestorsOf(input).find((directory) => outputSet.has(directory));
    if (output !== undefined) throw overlap(input, output);
  }
  if (log !== undefined && coveringPath(log, inputSet) !== undefined) {
    throw invalidOption("log", log, "It is among the task's `inputs`, and would be overwritten. Name another file.");
  }
  return { cwd, inputs, outputs, log };
}

/** To the system, a `..` after a link is the parent of the link's target. */
function resolveDeclared(path: string, cwd: string): string {
  const [, way, rest] = /^(.*\/\.\.)\/(.*)$/s.exec(path) ?? [];
  const start = way?.startsWith("/") ? way : `${cwd}/${way}`;
  if (rest === undefined || !existsSync(start)) return absolutePath(path, cwd);
  return absolutePath(`./${rest}`, asUserSpells(realpathSync.native(start)));
}

function overlap(input: string, output: string): Error {
  const fix =
    `It overlaps the task's input ${input}, which would then change in every run. ` +
    "Write to another place, or name only the files that the task reads.";
  return invalidOption("outputs", output, fix);
}
