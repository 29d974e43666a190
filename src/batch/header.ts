import { invalidOption, messageOf } from "../common/errors.js";
import type { JobRequest, ScriptSyntax, DirectiveSetting } from "./system.js";

export interface HeaderOptions {
  /** Directives to add, such as `--exclusive`. One replaces the generated directives that it contradicts. */
  jobExtraDirectives?: readonly string[];
  /** Options, short or long, whose generated directives are left out. */
  jobDirectivesSkip?: readonly string[];
}

// eslint-disable-next-line no-control-regex
const LINE_BREAK_OR_CONTROL = /[\0-\b\n-\x1f\x7f]/;

/** The directives of a job, without their prefix: the generated ones that survive, then the user's. */
export function headerDirectives(syntax: ScriptSyntax, request: JobRequest, options: HeaderOptions): string[] {
  for (const [field, value] of Object.entries(request)) checkOneLine(OPTION_OF_FIELD[field] ?? field, value);
  const extras = readUsers(syntax, "jobExtraDirectives", options.jobExtraDirectives);
  const skips = readUsers(syntax, "jobDirectivesSkip", options.jobDirectivesSkip);
  const array = extras.find(({ options }) => options.some((option) => option === syntax.arrayOption));
  if (array) throw invalidOption("jobExtraDirectives", array.directive, "Leave it out, and set `jobArray: true`.");
  const dropped = new Set([
    ...skips.flatMap(({ options }) => options),
    ...extras.flatMap(({ options }) => options.flatMap((option) => [option, ...(syntax.excludes?.(option) ?? [])])),
  ]);
  const isDropped = ({ option }: DirectiveSetting): boolean =>
    dropped.has(option) || dropped.has(option.split(" ")[0]!);
  const generated = syntax.directives(request);
  return [
    ...generated.filter((directive) => !syntax.parse(directive).some(isDropped)),
    ...extras.map(({ directive }) => directive),
  ];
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

/** The names under which users know the fields of a request. */
export const OPTION_OF_FIELD: Record<string, string | undefined> = {
  memoryBytes: "memory",
  diskBytes: "disk",
  walltimeSeconds: "walltime",
  warningSeconds: "requeue",
  array: "jobArray",
  log: "logDirectory",
  errorLog: "logDirectory",
};

export function checkOneLine(option: string, value: unknown): void {
  if (typeof value === "object" && value !== null) {
    for (const part of Object.values(value)) checkOneLine(option, part);
  } else if (typeof value === "string" && LINE_BREAK_OR_CONTROL.test(value)) {
    throw invalidOption(option, value, "A directive is one line: remove the newline or control character.");
  }
}

function readUsers(
  syntax: ScriptSyntax,
  name: string,
  lines: readonly string[] = [],
): { directive: string; options: string[] }[] {
  return lines.map((line) => {
    checkOneLine(name, line);
    const trimmed = line.trim();
    const directive = trimmed.startsWith(syntax.prefix) ? trimmed.slice(syntax.prefix.length).trim() : trimmed;
    try {
      syntax.check?.(directive, name === "jobDirectivesSkip" ? "skip" : "extra");
      return { directive, options: syntax.parse(directive).map(({ option }) => option) };
    } catch (error) {
      throw invalidOption(name, line, messageOf(error));
    }
  });
}
