// A job script's header: the directives that a request generates, less those that the user skips or replaces.
import { invalidOption, messageOf } from "../common/errors.js";
import type { ScriptOptions } from "./options/interfaces.js";
import { optionForField } from "./request.js";
import type { DirectiveSetting, JobRequest, ScriptSyntax } from "./system.js";

// eslint-disable-next-line no-control-regex
const LINE_BREAK_OR_CONTROL = /[\0-\b\n-\x1f\x7f]/;

/** The directives of a job, without their prefix: the generated ones that survive, then the user's. */
export function headerDirectives(syntax: ScriptSyntax, request: JobRequest, options: ScriptOptions): string[] {
  for (const [field, value] of Object.entries(request)) checkOneLine(optionForField(field), value);
  const extras = readUserDirectives(syntax, "jobExtraDirectives", options.jobExtraDirectives);
  const skips = readUserDirectives(syntax, "jobDirectivesSkip", options.jobDirectivesSkip);
  const array = extras.find(({ sets }) => sets.some((option) => option === syntax.arrayOption));
  if (array) throw invalidOption("jobExtraDirectives", array.directive, "Leave it out, and set `jobArray: true`.");

  const replaced = extras.flatMap(({ sets }) => sets);
  const contradicted = replaced.flatMap((option) => syntax.excludes?.(option) ?? []);
  const dropped = [...skips.flatMap(({ sets }) => sets), ...replaced, ...contradicted];
  const isDropped = (setting: DirectiveSetting): boolean => dropped.some((option) => isPartOf(setting, option));
  const generated = syntax.directives(request).filter((directive) => !syntax.parse(directive).some(isDropped));
  return [...generated, ...extras.map(({ directive }) => directive)];
}

/** Whether a setting is of this option or of one of its parts, as `l mem` is of `l`. */
export function isPartOf(setting: DirectiveSetting, option: string): boolean {
  return setting.option === option || setting.option.split(" ")[0] === option;
}

/** The directives at the top of a script that we rendered. */
export function readDirectives({ prefix }: ScriptSyntax, script: string): string[] {
  const lines = script.split("\n");
  const end = lines.findIndex((line) => line.trim() !== "" && !line.startsWith("#"));
  return lines
    .slice(0, end < 0 ? undefined : end)
    .filter((line) => line.startsWith(`${prefix} `))
    .map((line) => line.slice(prefix.length).trim());
}

/** The value that an option ends up with: the last one wins. */
export function valueOf(header: readonly DirectiveSetting[], option: string): string | undefined {
  return header.findLast((setting) => setting.option === option)?.value;
}

/** Users may write a directive with its prefix, such as `#SBATCH`, or without. */
export function withoutPrefix({ prefix }: ScriptSyntax, line: string): string {
  const trimmed = line.trim();
  return trimmed.startsWith(prefix) ? trimmed.slice(prefix.length).trim() : trimmed;
}

export function checkOneLine(option: string, value: unknown): void {
  if (typeof value === "object" && value !== null) {
    for (const part of Object.values(value)) checkOneLine(option, part);
  } else if (typeof value === "string" && LINE_BREAK_OR_CONTROL.test(value)) {
    throw invalidOption(option, value, "A directive is one line: remove the newline or control character.");
  }
}

/** Checks the lines of one of the two options, and gives each with the batch system's options that it sets. */
function readUserDirectives(
  syntax: ScriptSyntax,
  name: "jobExtraDirectives" | "jobDirectivesSkip",
  lines: readonly string[] = [],
): { directive: string; sets: string[] }[] {
  return lines.map((line) => {
    checkOneLine(name, line);
    const directive = withoutPrefix(syntax, line);
    try {
      syntax.check?.(directive, name === "jobDirectivesSkip" ? "skip" : "extra");
      return { directive, sets: syntax.parse(directive).map(({ option }) => option) };
    } catch (error) {
      throw invalidOption(name, line, messageOf(error));
    }
  });
}
