// Tells the answer of a batch command from its failure. Output that cannot be read is no answer, never an empty queue.
import { commandFailed, type BatchCommandResult } from "../host/batch-command.js";

/** Gives nothing, or throws, for output that it cannot read. */
export type AnswerReader<T> = (stdout: string, stderr: string) => T | undefined;

export interface Question {
  words: readonly string[];
  /** Matches the lines of error output that are no failure, such as one about a job that has already gone. */
  harmless?: RegExp;
}

const TROUBLE = /error|fail|cannot|could ?n.t|can't|unable|unavailable|denied|refused|timed out|try again/i;
/** Shells and loaders print such lines before any command, as when a locale is missing. */
const MERE_WARNING = /warning|ignored/i;

/** Throws `COMMAND_FAILED` if the command failed, or if its output cannot be read. */
export function readAnswer<T>({ words, harmless }: Question, result: BatchCommandResult, read: AnswerReader<T>): T {
  if (!hasAnswered(result, harmless)) throw commandFailed(words, result);
  let answer: T | undefined;
  try {
    answer = read(result.stdout, result.stderr);
  } catch (cause) {
    throw Object.assign(commandFailed(words, result), { cause });
  }
  if (answer === undefined) throw commandFailed(words, result);
  return answer;
}

/**
 * For a command that prints nothing when there are no jobs: whether that is what happened. A site's wrapper may exit
 * with 0 although the real command failed, and then only its error output shows it.
 */
export function isEmptyAnswer(stdout: string, stderr: string): boolean {
  return stdout.trim() === "" && !stderr.split("\n").some((line) => TROUBLE.test(line) && !MERE_WARNING.test(line));
}

/** The JSON in a command's output, after any banner. Nothing if there is none, or if it is broken. */
export function jsonIn(stdout: string): unknown {
  const start = stdout.search(/^\s?(\{\s*"|\[\s*[{\]])/m);
  const end = Math.max(stdout.lastIndexOf("}"), stdout.lastIndexOf("]")) + 1;
  try {
    return start < 0 ? undefined : JSON.parse(stdout.slice(start, end));
  } catch {
    // The caller quotes what may be quoted of the output. The parser's own message could show any part of it.
    return undefined;
  }
}

/** Whether a command succeeded, or complained only of what `harmless` matches. */
export function hasAnswered(result: BatchCommandResult, harmless: RegExp | undefined): boolean {
  const { failure, exitCode, timedOut, stdout, stderr } = result;
  if (!failure) return true;
  const complaints = (stderr.trim() || stdout).split("\n").filter((line) => line.trim());
  const hasExited = exitCode !== undefined && !timedOut;
  return hasExited && complaints.length > 0 && complaints.every((line) => harmless?.test(line));
}
