// The prologue that `fromScript` takes from a job script, and what the user is told about it.
import { notify } from "../../common/notify.js";
import { absolutePath, workingDirectory } from "../../common/paths.js";
import { joinShell } from "../../common/shell.js";
import type { ShellCommand } from "../../common/shell-statements.js";
import { notUtf8, REPLACEMENT_CHARACTER } from "../../slurm-toolkit/header.js";
import { findSetUp, type ScriptStatement, type SetUp } from "../../slurm-toolkit/set-up/set-up.js";

const MAX_LISTED = 25;
const MAX_QUOTED_CHARACTERS = 100;
/** A notice often ends up in a log that others read. */
const SECRET_VALUE = /(?<=\w*(?:TOKEN|SECRET|PASSW|KEY)\w*=).+/i;

/** `chdir` is the script's `--chdir`. */
export function prologueFromScript(path: string, script: string, chdir: string | undefined): string[] {
  const directory = chdir ? absolutePath(chdir) : undefined;
  const setUp = findSetUp(script, workingDirectory(), directory);
  const damaged = setUp.kept.find(({ commands }) => commands.some(isDamaged));
  if (damaged) throw notUtf8(damaged.line, path);
  if (setUp.kept.length + setUp.leftOut.length > 0) notify(describe(path, setUp));

  // What is still damaged is in a comment.
  const lines = setUp.kept.map(({ text }) => text.replaceAll(REPLACEMENT_CHARACTER, "?"));
  // A worker's job starts in the driver's directory, whatever its directives say.
  const needsDirectory = directory !== undefined && lines.length > 0;
  return needsDirectory ? [joinShell(["cd", directory]), ...lines] : lines;
}

function isDamaged({ words, redirections }: ShellCommand): boolean {
  return [...words, ...redirections.map(({ target }) => target)].some((word) => word.includes(REPLACEMENT_CHARACTER));
}

function describe(path: string, { kept, leftOut, possibleWorkLine }: SetUp): string {
  const lines = [
    kept.length > 0 ? `Kept from ${path}, as the workers' prologue:` : `No line of ${path} is kept as set-up.`,
  ];
  lines.push(...list(kept.map(quote)));
  if (leftOut.length > 0) lines.push("Left out:", ...list(leftOut.map((each) => `${quote(each)}  (${each.reason})`)));

  if (possibleWorkLine !== undefined) {
    lines.push(
      `Cannot tell whether line ${possibleWorkLine} is the work. It is taken for a step before it, so later set-up is kept.`,
    );
  }
  const unread = kept.flatMap(({ effects }) => effects.unreadFiles);
  if (unread.length > 0) lines.push(`Cannot read ${unread.join(", ")} from here, to see that it holds only set-up.`);
  if (leftOut.some(({ effects }) => effects.usesContainer)) {
    lines.push("The script works in a container, and workers do not. To start them in it, set `workerCommand`.");
  }
  return [...lines, "To choose the lines yourself, set `jobScriptPrologue`."].join("\n");
}

function quote({ line, text }: ScriptStatement): string {
  const [firstLine = ""] = text.slice(0, MAX_QUOTED_CHARACTERS).split("\n");
  return `${line}: ${firstLine.replace(SECRET_VALUE, "...")}${firstLine === text ? "" : " ..."}`;
}

function list(entries: string[]): string[] {
  const more = entries.length > MAX_LISTED ? [`and ${entries.length - MAX_LISTED} more`] : [];
  return [...entries.slice(0, MAX_LISTED), ...more].map((entry) => `  ${entry}`);
}
