// Follows a job script statement by statement, as a shell would, and notes the effects of each. It runs nothing, but it
// looks into the script's functions, substitutions and sourced files, since the work can hide in any of them.
import { commandsOf, unquote, type ShellCommand } from "../../common/shell-commands.js";
import { blocksOpenedBy } from "../../common/shell-statements.js";
import { ACTIVE, Effects, functionKey, LOADED } from "./effects.js";
import {
  CONTAINER_RUNTIME,
  invocationOf,
  NAMED_AS_SET_UP,
  STANDARD_SET_UP_FILE,
  type Invocation,
} from "./known-commands.js";
import { isKnown, isLargeFile, readSourcedFile, type ShellState } from "./shell-state.js";

/** Functions and sourced files can call each other without end. What lies beyond these limits counts as work. */
const MAX_DEPTH = 8;
const MAX_COMMANDS_FOLLOWED = 50_000;

const MAY_BE_WORK = "it may be the script's work";
const ARGUMENT = /^[\d@*#]/;
const STEERS_LOADING = /^_?(CONDA|MAMBA|MODULE|LMOD|SPACK)/;
/** A value that stands for the output of a hook, such as `conda shell.bash hook`. */
const HOOK_OUTPUT = "$(hook)";

/** Where a command stands. */
interface Place {
  effects: Effects;
  depth: number;
  /** It may not run, or may run several times. */
  isConditional: boolean;
  /** It is in a substitution or a subshell, so that its variables and its directory do not last. */
  isInner?: boolean;
  isInFunction?: boolean;
  /** The separator before it, such as `|`. */
  follows?: string;
}

export class ScriptWalker {
  readonly #state: ShellState;
  readonly #functions = new Map<string, ShellCommand[]>();
  /** The paths that the script has tested for, as in `[ -f x ] && . x`. */
  readonly #testedPaths = new Set<string>();
  #commandsFollowed = 0;

  constructor(state: ShellState) {
    this.#state = state;
  }

  /** Call it for each of the script's statements, in order. */
  effectsOf(statement: ShellCommand[]): Effects {
    const effects = new Effects();
    // In any later command, `$?` is the status of one in this statement.
    if (statement[0]?.variables.some(({ name }) => name === "?")) effects.read("?");
    this.#walk(statement, { effects, depth: 0, isConditional: false });
    return effects;
  }

  #walk(commands: ShellCommand[], place: Place): void {
    let openBlocks = 0;
    let isInLoop = false;
    for (let at = 0; at < commands.length; at++) {
      const command = commands[at]!;
      const previous = commands[at - 1];
      openBlocks += blocksOpenedBy(command);
      if (command.functionName !== undefined) {
        const body = blockAt(commands, at + 1);
        this.#functions.set(command.functionName, body);
        place.effects.replace(functionKey(command.functionName));
        place.effects.countAs("set-up");
        at += body.length;
        continue;
      }
      isInLoop = openBlocks > 0 && (isInLoop || command.keywords.includes("for"));
      const repeats = command.keywords.some((keyword) => keyword === "while" || keyword === "until");
      const computes = isInLoop && command.words.some((word) => word.includes("(("));
      if (repeats || computes) place.effects.countAs("chore", "its loop may wait or compute");
      const followsTest = previous?.separator === "||" || (previous?.separator === "&&" && isReport(previous));
      const isConditional = place.isConditional || openBlocks > 0 || followsTest;
      this.#command(command, { ...place, isConditional, follows: previous?.separator });
    }
  }

  /** Walks a function's body, a sourced file or the text of an `eval`. */
  #follow(commands: ShellCommand[], place: Place): void {
    this.#commandsFollowed += commands.length;
    if (place.depth < MAX_DEPTH && this.#commandsFollowed < MAX_COMMANDS_FOLLOWED) {
      this.#walk(commands, { ...place, depth: place.depth + 1 });
    } else {
      place.effects.countAs("work", "it is too involved to follow");
    }
  }

  #command(command: ShellCommand, place: Place): void {
    const { effects } = place;
    this.#noteVariables(command, place);
    this.#walk(command.inner, { ...place, isInner: true });
    this.#noteRedirections(command, effects);
    if (command.separator === "&") effects.countAs("chore", "it runs in the background");

    const head = command.keywords.at(-1);
    const [first = ""] = command.words;
    if (head === "for" || head === "select") return this.#forget([first], place);
    if (head === "case") return;
    if (first.startsWith("((")) return this.#arithmetic(first, place);
    // The commands of a subshell are among the inner ones.
    if (first.startsWith("(")) return;

    const invocation = invocationOf(command);
    const { program, assignments, kind } = invocation;
    if (program === undefined) return this.#assign(assignments, command, place);
    const body = this.#functions.get(program);
    if (body) {
      effects.read(functionKey(program));
      this.#follow(body, { ...place, isInFunction: true });
      // A function named `module` or `conda` also does what that name says.
      if (kind !== "load" && kind !== "activate" && kind !== "unload") return;
    }
    const readsPipe = place.follows === "|";
    // These can take long over a file of their own, but not over the output of a command that we know.
    if (readsPipe && /^(g?awk|sort)$/.test(program)) return;
    if (kind === "filter" && (readsPipe || place.isInner)) return this.#noteFilesRead(invocation, effects);
    this.#program(invocation, command, place);
  }

  #program(invocation: Invocation, command: ShellCommand, place: Place): void {
    const { effects } = place;
    const { program = "", args, kind } = invocation;
    const operands = args.filter((word) => !word.startsWith("-"));
    switch (kind) {
      case "hook":
        return effects.read(LOADED);
      case "report":
        return this.#report(invocation, effects);
      case "setting":
        return effects.countAs("set-up");
      case "load":
      case "activate":
      case "unload":
        return this.#load(invocation, effects);
      case "assign":
        // `export -f NAME` needs the function, and `export NAME` the variable.
        for (const name of operands.filter((word) => /^[\w-]+$/.test(word))) {
          effects.read(args.includes("-f") ? functionKey(name) : name);
        }
        return this.#assign(operands, command, place);
      case "unset":
        effects.countAs("set-up");
        return this.#forget(operands, place);
      case "read":
        effects.countAs("chore", "it reads the script's input or arguments");
        return this.#forget(operands, place);
      case "cd":
        return this.#changeDirectory(program === "popd" ? "-" : args.findLast((word) => !/^-./.test(word)), place);
      case "mkdir":
        effects.countAs("set-up");
        if (program === "mktemp") return;
        effects.hasBareMkdir ||= !args.some((word) => /^(-\w*p|--parents)/.test(word));
        for (const word of operands) effects.makes.push(this.#locate(word, effects));
        return;
      case "source":
        return this.#source(args[0] ?? "", command, place);
      case "eval":
        return this.#eval(args, command, place);
      case "exit":
        return this.#exit(args[0], place);
      case "trap":
        return effects.countAs("chore", "it is tear-down, or handles the job's signals");
      case "other-chore":
        return effects.countAs("chore", "it does not set the environment up");
      case "file-chore":
      case "unpack":
        effects.countAs("chore", "it changes files, which each worker would do again");
        return this.#noteWrites(kind === "unpack" ? [...args, "."] : args, effects);
      case "launch":
      case "filter":
      case undefined:
        effects.countAs(kind === "launch" && !place.isInner ? "launch" : "work", MAY_BE_WORK);
        effects.usesContainer ||= [program, ...args].some((word) => CONTAINER_RUNTIME.test(word));
        return this.#noteWrites(args, effects);
    }
  }

  /** To give up when set-up fails is part of the set-up. To stop because the work is done already is not. */
  #exit(status: string | undefined, { effects, follows, isInner }: Place): void {
    const isFailure = status === undefined ? follows === "||" : status !== "0";
    if (!isFailure && !isInner) effects.countAs("chore", "it can end the job");
  }

  #noteVariables({ variables }: ShellCommand, place: Place): void {
    const { effects } = place;
    for (const { name, operator } of variables) {
      if (name === "?" || name === "0" || (place.isInFunction && ARGUMENT.test(name))) continue;
      if (operator === undefined) effects.read(name);
      else if (!effects.assigns.has(name)) effects.readsIfSet.add(name);
      if (!this.#state.knows(name) && !ARGUMENT.test(name)) effects.read(LOADED);
      if (operator?.endsWith("=")) {
        effects.assigns.add(name);
        effects.countAs("set-up");
      }
    }
  }

  #noteRedirections({ redirections }: ShellCommand, effects: Effects): void {
    for (const { operator, target } of redirections) {
      if (/^(\/dev\/|[\d-]$|[<>]\()/.test(unquote(target))) continue;
      const input = /^\d*<$/.test(operator) ? this.#need(target, effects) : undefined;
      if (input !== undefined && isLargeFile(input)) effects.countAs("work", MAY_BE_WORK);
      if (!operator.includes(">")) continue;
      effects.countAs("chore", "it writes a file, which each worker would do again");
      this.#noteWrites([target], effects);
    }
  }

  #noteWrites(words: string[], effects: Effects): void {
    const paths = words.map((word) => word.replace(/^--[\w-]+=/, "")).filter((word) => !word.startsWith("-"));
    for (const word of paths) effects.mayWrite.push(this.#state.locate(word).path);
  }

  #noteFilesRead({ program = "", args }: Invocation, effects: Effects): void {
    const operands = args.filter((word) => !/^(-|\d+$)/.test(word));
    // The first operand of these is a pattern or a script.
    const files = /^(e?grep|sed|jq)$/.test(program) ? operands.slice(1) : operands;
    if (/^(tr|cut|paste)$/.test(program)) return;
    const paths = files.map((word) => this.#need(word, effects));
    if (!/^(head|tail|ls)$/.test(program) && paths.some(isLargeFile)) effects.countAs("work", MAY_BE_WORK);
  }

  #report(invocation: Invocation, effects: Effects): void {
    const { program = "", args } = invocation;
    if (/^(pwd|realpath|readlink|git)$/.test(program)) effects.read("PWD");
    if (/^(which|command|type|conda|mamba|micromamba|spack)$/.test(program)) effects.read(LOADED);
    if (/^(cat|head|tail|ls)$/.test(program)) this.#noteFilesRead(invocation, effects);
    if (!/^(test|\[\[?)$/.test(program)) return;
    for (const [at, word] of args.entries()) {
      if (/^-[defrsx]$/.test(args[at - 1] ?? "")) this.#testedPaths.add(this.#need(word, effects, true));
    }
  }

  #load({ kind, args }: Invocation, effects: Effects): void {
    effects.countAs("set-up");
    effects.extend(LOADED);
    if (kind === "unload") effects.replace(LOADED);
    if (kind === "activate") effects.replace(ACTIVE);
    const last = args.at(-1) ?? "";
    const namesPath = kind === "activate" ? this.#state.expand(last).includes("/") : args[0] === "use";
    if (namesPath) this.#need(last, effects, true);
    else if (kind === "activate") effects.activates.push(this.#state.expand(last));
  }

  #assign(words: string[], { variables, inner }: ShellCommand, place: Place): void {
    const { effects } = place;
    if (words.length === 0 || place.isInner) return;
    effects.countAs("set-up");
    for (const word of words) {
      const [, name, operator, text = ""] = /^"?(\w+)((?:\[[^\]]*\])?\+?=)(.*)$/s.exec(word) ?? [];
      if (name === undefined) continue;
      const extendsValue = operator !== "=" || variables.some((variable) => variable.name === name);
      if (extendsValue) effects.extend(name);
      else effects.replace(name);
      if (STEERS_LOADING.test(name)) effects.assigns.add(LOADED);

      const isMadeNow = inner.some((command) => invocationOf(command).program === "mktemp");
      if (isHookOutput(text, inner)) this.#state.set(name, HOOK_OUTPUT);
      else if (place.isConditional || isMadeNow || operator !== "=") this.#state.set(name);
      else this.#state.set(name, this.#state.expand(text));
      if (isMadeNow) effects.makes.push(this.#state.expand(`$${name}`));
    }
  }

  #arithmetic(word: string, place: Place): void {
    const names = word.match(/\b[a-z_]\w*(?= *(?:[-+*/%]?=(?!=)|\+\+|--))/gi) ?? [];
    if (names.length > 0) place.effects.countAs("set-up");
    this.#forget(names, place);
  }

  /** These words name variables that get a value which only the job will know. */
  #forget(words: string[], { effects, isInner }: Place): void {
    if (isInner) return;
    for (const name of words.flatMap((word) => /^\W*(\w+)/.exec(word)?.[1] ?? [])) {
      effects.replace(name);
      this.#state.set(name);
    }
  }

  #changeDirectory(word = "~", place: Place): void {
    const { effects } = place;
    if (word === "-") effects.read("PWD");
    const path = word === "-" ? undefined : this.#need(word, effects, true);
    if (place.isInner) return;
    effects.countAs("set-up");
    effects.replace("PWD");
    this.#state.set("PWD", place.isConditional ? undefined : path);
  }

  #source(word: string, { inner }: ShellCommand, place: Place): void {
    const { effects } = place;
    effects.countAs("set-up");
    effects.extend(LOADED);
    if (isHookOutput(word, inner)) return;
    const path = this.#locate(word, effects);
    if (STANDARD_SET_UP_FILE.test(path)) return;
    // A script may make these files itself, and Python's virtual environments too.
    this.#need(word, effects);
    if (path.endsWith("/bin/activate")) return effects.replace(ACTIVE);

    const text = readSourcedFile(path);
    if (text === undefined) {
      const isOptional = isKnown(path) && this.#testedPaths.has(path);
      if (isOptional || NAMED_AS_SET_UP.test(path)) effects.unreadFiles.push(unquote(word));
      else effects.countAs("work", "the file that it sources cannot be read from here, and may hold the work");
      return;
    }
    const roleBefore = effects.role;
    this.#follow(commandsOf(text), place);
    if (effects.role !== roleBefore) effects.reason = `it sources more than set-up, and ${effects.reason}`;
  }

  #eval(args: string[], { inner, variables }: ShellCommand, place: Place): void {
    const { effects } = place;
    const text = args.join(" ");
    if (inner.length === 0 && variables.length === 0)
      return this.#follow(commandsOf(args.map(unquote).join(" ")), place);
    effects.extend(LOADED);
    const isHook = isHookOutput(text, inner) || this.#state.expand(text) === HOOK_OUTPUT;
    if (isHook) effects.countAs("set-up");
    else effects.countAs("work", MAY_BE_WORK);
  }

  #need(word: string, effects: Effects, isDirectory = false): string {
    const path = this.#locate(word, effects);
    // A variable that is a whole path, and that the script does not set, is the site's. So is its directory.
    const variable = /^\$\{(\w+)\}$/.exec(path)?.[1];
    const isSites = variable !== undefined && !this.#state.isSetByScript(variable);
    if (!isSites) effects.needs.push({ path, isDirectory });
    return path;
  }

  #locate(word: string, effects: Effects): string {
    const { path, isRelative } = this.#state.locate(word);
    if (isRelative) effects.read("PWD");
    return path;
  }
}

/** The commands from `start` to the end of the block that opens there. */
function blockAt(commands: ShellCommand[], start: number): ShellCommand[] {
  let end = start;
  let openBlocks = 0;
  while (end < commands.length) {
    openBlocks += blocksOpenedBy(commands[end]!);
    end++;
    if (openBlocks <= 0) break;
  }
  return commands.slice(start, end);
}

function isReport(command: ShellCommand): boolean {
  return invocationOf(command).kind === "report";
}

/** Whether the word is nothing but a substitution of a hook, as `"$(conda shell.bash hook)"` is. */
function isHookOutput(word: string, inner: ShellCommand[]): boolean {
  const isOneSubstitution = inner.length === 1 && /^"?([$<]\(.*\)|`.*`)"?$/s.test(word);
  return isOneSubstitution && invocationOf(inner[0]!).kind === "hook";
}
