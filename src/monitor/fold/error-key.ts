// Errors that differ only in numbers, or in the words of their task's item or name, are the same error.
import type { RecordedError, RecordedTask } from "../record/format.js";

const WORD = /[\p{L}\p{N}]+/gu;
const DIGIT = /\p{N}/u;
/** A path or a number such as -1.5 has several masked words. Items of different lengths have different numbers of them. */
const MASKED_RUN = /[-./]*\0(?:[^\p{L}\n\0]*\0)*/gu;
const QUOTED = /'[^']*'/g;

/** The same for equal errors. */
export function errorKeyOf(error: RecordedError, task: RecordedTask): string {
  const ownWords = new Set(`${variablePartOf(task)} ${task.name === task.code ? "" : task.name}`.match(WORD));
  const mask = (text: string): string =>
    text.replaceAll(WORD, (word) => (ownWords.has(word) || DIGIT.test(word) ? "\0" : word)).replaceAll(MASKED_RUN, "#");
  const parts: unknown[] = [];
  for (let link: RecordedError | undefined = error; link; link = link.cause) {
    const { name, code, exitCode, signal, message } = link;
    const hasEnded = exitCode !== undefined || signal !== undefined;
    parts.push(name, code, exitCode, signal, mask(hasEnded ? lastLineOfStderr(message) : message));
  }
  return JSON.stringify(parts);
}

/** A command's item may be its whole line. The words of a script in there are its messages, apart from files' names. */
function variablePartOf({ item, isCommand }: RecordedTask): string {
  if (!isCommand) return item;
  return item.replaceAll(QUOTED, (quoted) => {
    const words = quoted.split(/\s+/);
    return words.length === 1 ? quoted : words.filter((word) => /[./]\w/.test(word)).join(" ");
  });
}

/** A failed command's message is a line with the command, and then the end of its stderr. Programs say last what went wrong. */
function lastLineOfStderr(message: string): string {
  const start = message.lastIndexOf("\n");
  return start === -1 ? "" : message.slice(start + 1);
}
