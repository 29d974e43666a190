// Tells the lines of a job script that prepare its environment from those that do its work.
import { FUNCTION, KEYWORDS, LOOP_HEAD, statementsOf, type ShellCommand } from "../common/shell-statements.js";

/** Matches a command that starts with one of these space-separated patterns. */
const oneOf = (names: string): RegExp => new RegExp(`^(?:${names.split(" ").join("|")})(?:\\s|$)`);

const SETS_UP = oneOf(
  String.raw`module ml source \. export unset eval set shopt ulimit umask cd pushd mkdir declare readonly alias use ` +
    String.raw`(conda|mamba|micromamba)\s+(de)?activate spack\s+(load|env) nvm workon pyenv`,
);
/** These neither set anything up nor count as work. */
const REPORTS = oneOf(
  String.raw`echo printf date hostname pwd which type ls printenv nvidia-smi test true : exit \[\[?`,
);
const LAUNCHES = oneOf("srun mpirun mpiexec ibrun");
const ASSIGNMENTS = /^(?:\w+\+?=\S*(?:\s+|$))+/;
/** The script's arguments, and its place in an array. A worker's job has neither. */
const MISSING_IN_WORKER = /^(?:[1-9@*]|SLURM_ARRAY_\w+)$/;
const QUOTED = /\\.|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"/gs;
/** Captures the name of a variable that is expanded without a default, or else the text of `((arithmetic))`. */
const EXPANSION = /\$(?!\{\w+:?[-=])\{?([\d@*]|\w+)|\(\(([^()]*)/g;

export interface ScriptBody {
  /** The statements that prepare the environment, whole and as they were written. */
  setUp: string[];
  /** The first line of each statement that comes before the work and is not in `setUp`, though it may matter. */
  doubtful: string[];
}

export function readBody(body: string): ScriptBody {
  const result: ScriptBody = { setUp: [], doubtful: [] };
  // The variables that are assigned by statements that are left out.
  const unassigned = new Set<string>();
  const isMissing = (name: string): boolean => MISSING_IN_WORKER.test(name) || unassigned.has(name);
  for (const statement of statementsBeforeWork(body)) {
    const isWork = has(statement, "work");
    if (!isWork && !has(statement, "set-up")) continue;
    const text = body.slice(statement[0]?.start, statement.at(-1)?.end).trim();
    const used = new Set(FUNCTION.test(text) ? [] : variablesIn(text));
    const usesMissing = [...used].some(isMissing);
    if (usesMissing) {
      for (const name of text.match(/\b\w+(?==)/g) ?? []) {
        // A variable that the statement only adds to, such as PATH, exists without it.
        if (!used.has(name)) unassigned.add(name);
      }
    }
    const [firstLine = ""] = text.split("\n");
    if (usesMissing || isWork) result.doubtful.push(firstLine);
    else result.setUp.push(text);
  }
  return result;
}

/** The work starts at the first launcher, such as srun. Without one, it is the last command that we do not know. */
function statementsBeforeWork(body: string): ShellCommand[][] {
  const statements = statementsOf(body, startsWork);
  const launch = statements.findIndex((statement) => has(statement, "launch"));
  const work = launch >= 0 ? launch : statements.findLastIndex((statement) => has(statement, "work"));
  return work < 0 ? statements : statements.slice(0, work);
}

/** The names of the variables that a statement reads. */
function variablesIn(text: string): string[] {
  // The shell expands nothing after a backslash or between single quotes.
  const expanded = text.replaceAll(QUOTED, (quoted) => (quoted.startsWith('"') ? quoted : " "));
  return [...expanded.matchAll(EXPANSION)].flatMap(([, name, arithmetic = ""]) => {
    // In arithmetic, a name needs no `$`.
    return name ?? arithmetic.match(/[a-z_]\w*|(?<=\$)\d/gi) ?? [];
  });
}

type CommandKind = "set-up" | "report" | "launch" | "work";

function has(statement: ShellCommand[], kind: CommandKind): boolean {
  // To define a function runs none of its commands.
  if (FUNCTION.test(statement[0]?.maskedText ?? "")) return kind === "set-up";
  return statement.some((command) => kindOf(command) === kind);
}

function kindOf({ maskedText }: ShellCommand): CommandKind {
  const command = maskedText.replace(KEYWORDS, "");
  const program = command.replace(ASSIGNMENTS, "");
  if (command === "" || LOOP_HEAD.test(command) || REPORTS.test(program)) return "report";
  if (program === "" || SETS_UP.test(program)) return "set-up";
  return LAUNCHES.test(program.replace(/^(time|exec)\s+/, "")) ? "launch" : "work";
}

/** `module load x && ./run` is two statements. */
function startsWork(command: ShellCommand, next: ShellCommand): boolean {
  if (command.separator !== "&&" || kindOf(command) !== "set-up") return false;
  const nextKind = kindOf(next);
  return nextKind === "launch" || nextKind === "work";
}
