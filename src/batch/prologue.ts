import { statementsOf, type ShellCommand } from "../common/shell-statements.js";

/** Commands that test something, so that their failure is no error, as in `[ -f x ] && . x`. */
const TESTS_SOMETHING =
  /^(?:\[\[?|!|test|command\s+-[vV]|type|which|hash|e?grep|shopt\s+-\w*q|(?:module|ml)\s+is-\w+)\s|^\(\(/;

export interface ProloguePart {
  /** Whole lines, verbatim. */
  text: string;
  /** The chain that they end with, whose status has to be checked. */
  chain?: string;
}

/**
 * Cuts a prologue after each chain such as `module load x && conda activate y`, so that the script can check its
 * status there. Neither `set -e` nor an ERR trap notices when a command before the last `&&` fails.
 */
export function prologueParts(lines: readonly string[]): ProloguePart[] {
  const text = lines.join("\n");
  const parts: ProloguePart[] = [];
  let start = 0;
  for (const statement of statementsOf(text)) {
    if (!isChainOfSteps(statement, text)) continue;
    const { end } = statement.at(-1)!;
    parts.push({ text: text.slice(start, end), chain: text.slice(statement[0]!.start, end).trim() });
    start = end + 1;
  }
  return start < text.length ? [...parts, { text: text.slice(start) }] : parts;
}

/** Starts the line that a job script writes to its log when its prologue ends the job. */
export const PROLOGUE_FAILED_MARKER = "batchpool: the prologue failed";

export function hasPrologueFailed(logTail: string): boolean {
  return logTail.split("\n").some((line) => line.startsWith(PROLOGUE_FAILED_MARKER));
}

function isChainOfSteps(statement: ShellCommand[], text: string): boolean {
  const links = statement.slice(0, -1);
  return (
    statement.at(-1)!.separator === "\n" &&
    links.some(({ separator }) => separator === "&&") &&
    links.every(
      ({ separator, start, end }) =>
        /^(&&|\|)$/.test(separator) && !TESTS_SOMETHING.test(text.slice(start, end).trim()),
    )
  );
}
