// Groups the commands of shell text into statements, each of which a shell could run by itself.
import { commandsOf, type ShellCommand } from "./shell-commands.js";

export type { ShellCommand };

const OPENS_BLOCK = ["if", "while", "until", "for", "select", "case", "{"];
const CLOSES_BLOCK = ["fi", "done", "esac", "}"];

/** A block, a pipeline or a chain is one statement, unless `divides` says that it ends between two commands. */
export function statementsOf(
  text: string,
  divides?: (command: ShellCommand, next: ShellCommand) => boolean,
): ShellCommand[][] {
  const commands = commandsOf(text);
  const statements: ShellCommand[][] = [[]];
  let depth = 0;
  for (const [index, command] of commands.entries()) {
    depth = Math.max(0, depth + blocksOpenedBy(command));
    statements.at(-1)?.push(command);
    const next = commands[index + 1];
    const ends = /^[\n;&]$/.test(command.separator) || (next && divides?.(command, next));
    if (ends && depth === 0 && !command.awaitsHereDocument) statements.push([]);
  }
  return statements.filter((statement) => statement.length > 0);
}

/** Negative if it closes more than it opens. */
export function blocksOpenedBy({ keywords }: ShellCommand): number {
  const count = (words: string[]): number => keywords.filter((keyword) => words.includes(keyword)).length;
  return count(OPENS_BLOCK) - count(CLOSES_BLOCK);
}
