// Which errors end the whole run, and the closing list of the commands that failed.
import { codeOf, messageOf, type BatchpoolError } from "../../common/errors.js";
import { formatCount } from "../../common/figures.js";
import { joinShell, quoteShell } from "../../common/shell.js";
import type { CommandFailure } from "../../protocol/command.js";
import type { RunCommand } from "./commands.js";
import { MAX_OUTPUT_MB } from "./settings.js";

const MAX_LISTED = 20;
const MAX_LENGTHS = { command: 200, item: 60, reason: 400 };

/** With one of these, any other command would fail in the same way. */
const FATAL_CODES = [
  "SUBMIT_FAILED",
  "JOB_FAILED",
  "CANCELLED",
  "CLOSED",
  "CONNECTION_FAILED",
  "VERSION_MISMATCH",
  "INTERNAL",
];
const START_ERRORS = new Map([
  ["ENOENT", "no such program"],
  ["EACCES", "it may not be executed"],
  ["E2BIG", "its arguments are too long"],
]);

export function doomsAllCommands(error: unknown): boolean {
  return FATAL_CODES.includes(codeOf(error) ?? "") || fitsInNoJob(error);
}

/** All commands ask for the same. A command that outlasts its job gets the same code, but without `need`. */
export function fitsInNoJob(error: unknown): boolean {
  return codeOf(error) === "UNSATISFIABLE" && (error as BatchpoolError).need !== undefined;
}

/** Counts the failures, and remembers those of the first few items. */
export class FailureList {
  count = 0;
  readonly #listed: { index: number; line: string }[] = [];

  add(index: number, command: RunCommand, error: unknown): void {
    this.count++;
    if (this.#listed.length === MAX_LISTED && index > this.#listed.at(-1)!.index) return;
    this.#listed.push({ index, line: `${describeCommand(command)}: ${shorten(reasonFor(error), MAX_LENGTHS.reason)}` });
    this.#listed.sort((a, b) => a.index - b.index);
    this.#listed.splice(MAX_LISTED);
  }

  /** `total` commands have ended. `run` is how other commands name this run. */
  describe(total: number, run: string): string {
    const lines = this.#listed.map(({ line }) => `  ${line}`);
    if (this.count > lines.length) lines.push(`  and ${formatCount(this.count - lines.length)} more`);
    const word = quoteShell(run);
    return [
      `${formatCount(this.count)} of ${formatCount(total)} commands failed:`,
      ...lines,
      `To list them:       batchpool tasks ${word} --failed`,
      `To see an output:   batchpool logs ${word} --task ${this.#listed[0]!.index}`,
      `To run them again:  batchpool rerun ${word}`,
    ].join("\n");
  }
}

/** The command line, and its item too where that cannot be read from the line. */
export function describeCommand({ line, item, text }: RunCommand): string {
  const shown = shorten(joinShell(line), MAX_LENGTHS.command);
  const showsItem = item.values.every((value) => shown.includes(value));
  return showsItem ? shown : `${shown} (item ${shorten(text, MAX_LENGTHS.item)})`;
}

function reasonFor(error: unknown): string {
  if (codeOf(error) === "COMMAND_FAILED" && !(error as CommandFailure).outOfMemory) {
    const { isMaxBuffer, exitCode, signal, startErrorCode, startErrorMessage } = error as CommandFailure;
    if (isMaxBuffer) return `its output exceeded ${MAX_OUTPUT_MB} MB; send it to a file`;
    if (exitCode) return `exit code ${exitCode}`;
    if (signal) return `ended by ${signal}`;
    if (startErrorCode) return START_ERRORS.get(startErrorCode) ?? `it could not start (${startErrorCode})`;
    if (startErrorMessage) return startErrorMessage;
  }
  if (codeOf(error) === "NOT_FOUND") return messageOf(error).replace(/^`.*?` needs/s, "it needs");
  return messageOf(error).split("\n")[0]!;
}

/** Also puts the text on one line. */
function shorten(text: string, length: number): string {
  const start = text.slice(0, length).replaceAll(/\s*\p{Cc}[\s\p{Cc}]*/gu, " ");
  return text.length > length ? `${start}...` : start;
}
