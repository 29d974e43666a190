// Finds the words of a command line that name its code. This is a heuristic, and may find too little: the manual says
// what it finds, and that anything else belongs in `inputs`.
import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";
import { commandsOf, unquote, type ShellCommand } from "../../common/shell-commands.js";

const SCRIPT_NAME = /\.(sh|bash|zsh|py|r|rmd|jl|pl|rb|awk|sed|lua|m|tcl|sql|jq|jar|[cm]?[jt]s)$/i;
const SHELL = /^(ba|da|k|z)?sh$/;
/** Such as `-c` and `-euc`. */
const SHELL_CODE_FLAG = /^-[a-z]*c[a-z]*$/;
/** Their first operand is a script, whatever its name. */
const INTERPRETER = /^((ba|da|k|z)?sh|source|\.|python[\d.]*|Rscript|perl|ruby|node|tsx|julia|lua|tclsh|octave)$/;
/** They run another program, which one of their arguments names. */
const WRAPPER = /^(env|time|timeout|nice|nohup|exec|command|xargs|stdbuf|taskset|numactl|srun|mpirun|mpiexec)$/;
const ASSIGNMENT = /^\w+=/;
const FLAG_WITH_VALUE = /^--?[\w-]+=/;
const POSITIONAL_PARAMETER = /\$(?:(\d)|\{(\d+)\})/g;
const LONGEST_PATH = 4096;
const PROGRAM_MAGIC = ["#!", "\x7fELF"];

export interface CommandWords {
  /** The names of programs that are looked for on the PATH. */
  searched: string[];
  /** The paths that name a program or a script, if there is such a file. */
  scripts: string[];
  /** Those of `scripts` that stand where a program or an interpreter's script does. The others only have its ending. */
  executed: string[];
  /** The other words. Each names code only if it is a file for which `looksLikeProgram` holds. */
  others: string[];
  /** Those of `others` that are paths after a wrapper, any of which may be its program. */
  wrapped: string[];
}

export function wordsOfCommand(line: string[]): CommandWords {
  const found: CommandWords = { searched: [], scripts: [], executed: [], others: [], wrapped: [] };
  addCommand(line, "", found);
  return found;
}

/** `directory` is where a `cd` has led, with a slash at its end. */
function addCommand(line: string[], directory: string, found: CommandWords): void {
  const [program = ""] = line;
  const isWrapped = WRAPPER.test(basename(program));
  let expectsScript = false;
  let isInShell = false;
  for (const [at, word] of line.entries()) {
    if (isInShell && SHELL_CODE_FLAG.test(line[at - 1]!)) {
      return addShellCode(commandsOf(word), line.slice(at + 1), directory, found);
    }
    const path = word.replace(FLAG_WITH_VALUE, "");
    if (path === "" || path.startsWith("-") || path.length > LONGEST_PATH || path.includes("\0")) continue;
    const fromHere = /^[/~]/.test(path) ? path : directory + path;
    const mayBeProgram = at === 0 || isWrapped;
    if (mayBeProgram && !path.includes("/")) found.searched.push(path);
    const isExecuted = expectsScript || (at === 0 && path.includes("/"));
    const isScript = isExecuted || SCRIPT_NAME.test(path);
    if (isExecuted) found.executed.push(fromHere);
    if (isScript) found.scripts.push(fromHere);
    else if (at > 0) found.others.push(fromHere);
    if (!isScript && isWrapped && path.includes("/")) found.wrapped.push(fromHere);
    expectsScript = mayBeProgram && INTERPRETER.test(basename(word));
    isInShell ||= SHELL.test(basename(word));
  }
}

/** `parameters` are the shell's `$0`, `$1` and so on. */
function addShellCode(commands: ShellCommand[], parameters: string[], start: string, found: CommandWords): void {
  let directory = start;
  for (const command of commands) {
    const words = command.words.flatMap((word) => withParameters(unquote(word), parameters));
    const line = words.slice(
      Math.max(
        0,
        words.findIndex((word) => !ASSIGNMENT.test(word)),
      ),
    );
    const read = command.redirections.filter(({ operator }) => operator === "<").map(({ target }) => unquote(target));
    addCommand([...line, ...read], directory, found);
    addShellCode(command.inner, parameters, directory, found);
    const [program, target] = line;
    if (program === "cd" && target) directory = /^[/~]/.test(target) ? `${target}/` : `${directory}${target}/`;
  }
}

function withParameters(word: string, parameters: string[]): string[] {
  if (word === "$@" || word === "${@}") return parameters.slice(1);
  const valueOf = (whole: string, plain?: string, braced?: string): string =>
    parameters[Number(plain ?? braced)] ?? whole;
  return [word.replaceAll(POSITIONAL_PARAMETER, valueOf)];
}

/** Whether a file starts as a script or an executable does. */
export function looksLikeProgram(path: string): boolean {
  if (!isOrdinaryFile(path)) return false;
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const start = Buffer.alloc(4);
    readSync(descriptor, start);
    return PROGRAM_MAGIC.some((magic) => start.toString("latin1").startsWith(magic));
  } catch {
    // The command cannot read it either.
    return false;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

export function isOrdinaryFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    // Most words are no paths at all, and may be too long to be one.
    return false;
  }
}
