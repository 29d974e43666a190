// Tells the lines of a job script that prepare its environment from those that do its work.
import { FUNCTION, KEYWORDS, LOOP_HEAD, statementsOf, type ShellCommand } from "../common/shell-statements.js";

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
const OF_ONE_RUN = /^(?:[1-9@*]|SLURM_ARRAY_\w+)$/;
const QUOTED = /\\.|'[^']*'|"[^"\\]*(?:\\.[^"\\]*)*"/gs;
/** A variable that has no default, or arithmetic, in which names need no `$`. */
const EXPANSION = /\$(?!\{\w+:?[-=])\{?([\d@*]|\w+)|\(\(([^()]*)/g;

export interface ScriptBody {
  /** Whole statements, verbatim. */
  setUp: string[];
  /** The first line of each statement before the work that is left out, though it may matter. */
  doubtful: string[];
}

/** The work starts at the first launcher, such as srun, or else is the last command that we do not know. */
export function readBody(body: string): ScriptBody {
  const statements = statementsOf(body, startsWork);
  const launch = statements.findIndex((statement) => has(statement, "launch"));
  const work = launch >= 0 ? launch : statements.findLastIndex((statement) => has(statement, "work"));
  const before = work < 0 ? statements : statements.slice(0, work);
  const textOf = (statement: ShellCommand[]): string => body.slice(statement[0]?.start, statement.at(-1)?.end).trim();
  const read: ScriptBody = { setUp: [], doubtful: [] };
  const unset = new Set<string>();
  const isUnset = (name: string): boolean => OF_ONE_RUN.test(name) || unset.has(name);
  for (const statement of before.filter((each) => has(each, "set-up") || has(each, "work"))) {
    const text = textOf(statement);
    const used = new Set(FUNCTION.test(text) ? [] : variablesIn(text));
    const isOfOneRun = [...used].some(isUnset);
    // A variable that it adds to, such as PATH, is there without it.
    if (isOfOneRun) for (const name of text.match(/\b\w+(?==)/g) ?? []) if (!used.has(name)) unset.add(name);
    if (isOfOneRun || has(statement, "work")) read.doubtful.push(text.split("\n")[0]!);
    else read.setUp.push(text);
  }
  return read;
}

function variablesIn(text: string): string[] {
  const expanded = text.replaceAll(QUOTED, (quoted) => (quoted.startsWith('"') ? quoted : " "));
  return [...expanded.matchAll(EXPANSION)].flatMap(
    ([, name, sum]) => name ?? sum!.match(/[a-z_]\w*|(?<=\$)\d/gi) ?? [],
  );
}

type Kind = "set-up" | "report" | "launch" | "work";

function has(statement: ShellCommand[], kind: Kind): boolean {
  if (FUNCTION.test(statement[0]?.outline ?? "")) return kind === "set-up"; // defining it runs nothing
  return statement.some((command) => kindOf(command) === kind);
}

function kindOf({ outline }: ShellCommand): Kind {
  const command = outline.replace(KEYWORDS, "");
  const program = command.replace(ASSIGNMENTS, "");
  if (command === "" || LOOP_HEAD.test(command) || REPORTS.test(program)) return "report";
  if (program === "" || SETS_UP.test(program)) return "set-up";
  return LAUNCHES.test(program.replace(/^(time|exec)\s+/, "")) ? "launch" : "work";
}

/** `module load x && ./run` is two statements. */
function startsWork(command: ShellCommand, next: ShellCommand): boolean {
  return command.separator === "&&" && kindOf(command) === "set-up" && /launch|work/.test(kindOf(next));
}
