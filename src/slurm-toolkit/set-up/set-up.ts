// Chooses the statements of a job script that prepare its environment, to be the prologue of a worker's job.
//
// A statement is kept only if every command in it is known to be set-up, it comes before the work, and it needs nothing
// that was left out. Whatever is in doubt is left out, with the reason.
import { statementsOf, type ShellCommand } from "../../common/shell-statements.js";
import { functionKey, LOADED, type Effects, type Role } from "./effects.js";
import { invocationOf, type CommandKind } from "./known-commands.js";
import { Omissions } from "./omissions.js";
import { ScriptWalker } from "./script-walker.js";
import { ShellState } from "./shell-state.js";

const MAY_BE_WORK: (CommandKind | undefined)[] = [undefined, "launch", "filter", "file-chore", "unpack"];
const BARE_MKDIR = /(?<=(?:^|[\s;&|({/])mkdir)(?=[ \t])(?![^\n;&|]*[ \t](?:-\w*p|--parents))/g;

export interface ScriptStatement {
  /** Its first line in the script, from 1. */
  line: number;
  text: string;
  commands: ShellCommand[];
  effects: Effects;
}

export interface SetUp {
  kept: ScriptStatement[];
  /** Each `reason` completes "Left out, because". Statements that only print or test something are not listed. */
  leftOut: (ScriptStatement & { reason: string })[];
  /** The line of a statement that may be the work, if set-up that comes after it is kept. */
  possibleWorkLine?: number;
}

/** `script` is the whole script, whose header is comments to a shell. It starts in `directory`. */
export function findSetUp(script: string, submitDirectory: string, directory = submitDirectory): SetUp {
  const statements = readStatements(script, new ScriptWalker(new ShellState(submitDirectory, directory)));
  const { firstWork, mainWork } = findWork(statements);
  const tearDown = findTearDown(statements, firstWork, mainWork);
  const omissions = new Omissions();
  const result: SetUp = { kept: [], leftOut: [] };

  const objectionTo = ({ effects }: ScriptStatement, index: number): string | undefined => {
    if (effects.role !== "set-up") return effects.reason;
    if (index > mainWork) return "it comes after the work";
    if (index === tearDown) return "it undoes earlier set-up, and may be tear-down";
    if (index > tearDown) return `it comes after line ${statements[tearDown]?.line}`;
    return omissions.objectionTo(effects);
  };
  for (const [index, statement] of statements.entries()) {
    const { line, commands, effects } = statement;
    const reason = objectionTo(statement, index);
    if (reason !== undefined) result.leftOut.push({ ...statement, reason });
    if (reason !== undefined || effects.role === "report") {
      omissions.leaveOut(line, effects);
      continue;
    }
    omissions.keep(effects, commands.length === 1);
    // The script made the directory once. Each worker's job makes it again.
    result.kept.push(
      effects.hasBareMkdir ? { ...statement, text: statement.text.replaceAll(BARE_MKDIR, " -p") } : statement,
    );
  }

  result.kept = withoutUnusedFunctions(result.kept);
  const work = statements[firstWork];
  if (work?.effects.role === "work" && result.kept.some(({ line }) => line > work.line))
    result.possibleWorkLine = work.line;
  return result;
}

/** The statements that the script can reach. */
function readStatements(script: string, walker: ScriptWalker): ScriptStatement[] {
  const statements: ScriptStatement[] = [];
  let line = 1;
  let counted = 0;
  for (const commands of statementsOf(script, startsWork)) {
    const first = commands[0]!;
    if (commands.length === 1 && invocationOf(first).kind === "exit") break;
    line += script.slice(counted, first.start).split("\n").length - 1;
    counted = first.start;
    const text = script.slice(first.start, commands.at(-1)?.end).trim();
    const effects = walker.effectsOf(commands);
    // The second half of a chain runs only if the first has succeeded.
    if (statements.at(-1)?.commands.at(-1)?.separator === "&&") effects.read("?");
    statements.push({ line, text, commands, effects });
  }
  return statements;
}

/** `module load x && ./run` is two statements. */
function startsWork(command: ShellCommand, next: ShellCommand): boolean {
  if (command.separator !== "&&") return false;
  const { program, kind } = invocationOf(next);
  const isWork = program !== undefined && next.keywords.every((word) => word === "time") && MAY_BE_WORK.includes(kind);
  return isWork && invocationOf(command).kind !== "report";
}

/**
 * The indexes of the first statement that may be the work, and of the one that set-up must come before: the first
 * launcher, such as srun, or else the last program that we do not know.
 */
function findWork(statements: ScriptStatement[]): { firstWork: number; mainWork: number } {
  const roles = statements.map(({ effects }) => effects.role);
  const indexesOf = (...wanted: Role[]): number[] => roles.flatMap((role, at) => (wanted.includes(role) ? at : []));
  const works = indexesOf("work", "launch");
  if (works[0] !== undefined) return { firstWork: works[0], mainWork: indexesOf("launch")[0] ?? works.at(-1)! };
  // A script may do no more than copy files or print something. Then only the set-up that undoes other set-up is in doubt.
  const firstSetUp = roles.indexOf("set-up");
  const firstWork = indexesOf("chore", "report").find((at) => at > firstSetUp);
  return { firstWork: firstWork ?? roles.length, mainWork: roles.length };
}

/** The index of the first statement that takes away or changes what some possible work has run with. Infinite if none. */
function findTearDown(statements: ScriptStatement[], firstWork: number, mainWork: number): number {
  const beforeMainWork = statements.slice(0, mainWork);
  if (statements[mainWork]?.effects.role === "launch") {
    // All before a launcher is for it, unless that ends by unloading what some earlier work had.
    const last = beforeMainWork.findLastIndex(({ effects }) => effects.assigns.has(LOADED));
    return last > firstWork && statements[last]?.effects.replaces.has(LOADED) ? last : Infinity;
  }
  const usedByWork = new Set<string>();
  let assignedSinceWork: string[] = [];
  for (const [index, { effects }] of beforeMainWork.entries()) {
    if (index === firstWork || effects.role === "work") {
      for (const name of assignedSinceWork) usedByWork.add(name);
      assignedSinceWork = [];
    } else if (effects.role === "set-up") {
      if ([...effects.replaces].some((name) => usedByWork.has(name))) return index;
      for (const name of effects.assigns) assignedSinceWork.push(name);
    }
  }
  return Infinity;
}

/** A function that no kept statement calls is for the work or the tear-down. */
function withoutUnusedFunctions(kept: ScriptStatement[]): ScriptStatement[] {
  const read = new Set(kept.flatMap(({ effects }) => [...effects.reads]));
  return kept.filter(
    ({ commands: [first] }) => first?.functionName === undefined || read.has(functionKey(first.functionName)),
  );
}
