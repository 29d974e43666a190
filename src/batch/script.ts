import { accessSync, constants, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Eta } from "eta";
import { BatchpoolError, invalidOption, messageOf } from "../common/errors.js";
import { packagePath } from "../common/package.js";
import { POSIX_SHELL, quoteShell, VARIABLE } from "../common/shell.js";
import type { GrantedResources } from "./description.js";
import { checkOneLine, headerDirectives } from "./header.js";
import type { EpilogueOptions, ScriptOptions } from "./options/interfaces.js";
import { PROLOGUE_FAILED_MARKER, prologueParts } from "./prologue.js";
import type { BatchSystem, JobRequest, DirectiveSetting, ShellWord } from "./system.js";

export interface JobScriptOptions extends ScriptOptions, EpilogueOptions {
  command: readonly ShellWord[];
  cwd?: string;
  /**
   * The name of the system's own launcher, whose whole line is then written, or shell text to put before the command.
   * A job of several nodes gets the system's launcher by default, and `false` prevents that.
   */
  launcher?: string | false;
  /** Exported before the prologue. */
  environment?: Record<string, string>;
  /** Exported before the prologue too, for a worker to size itself by. */
  granted?: GrantedResources;
  /**
   * A flag with which the command takes `NAME=VALUE`. Each variable that describes the job is then passed that way too,
   * for a command that is started by something that may drop the environment.
   */
  variableFlag?: string;
  /** Shell lines to run on the signal that `warningSeconds` asks for. */
  onWarning?: readonly string[];
  /** Shell lines to run as soon as the job is told to stop. */
  onStop?: readonly string[];
}

export interface JobScript {
  text: string;
  /** What its directives set, in order. */
  header: DirectiveSetting[];
  /** Where a job of this script writes its errors. It may be relative to where the job was submitted. */
  logPath(id: string): string | undefined;
}

const DEFAULT_SHEBANG = "#!/usr/bin/env bash";

/** The script of a job that runs one command: a worker, or a master. */
export function renderJob(system: BatchSystem, request: JobRequest, options: JobScriptOptions): JobScript {
  const {
    cwd,
    environment = {},
    variableFlag,
    onWarning = [],
    onStop = [],
    jobScriptPrologue = [],
    jobScriptEpilogue = [],
  } = options;
  const systemLauncher = system.syntax.launcher;
  const isMultiNode = (request.nodes ?? 1) > 1;
  const launcher = options.launcher ?? (isMultiNode ? systemLauncher?.name : false);
  if (launcher === undefined) {
    throw invalidOption("nodes", request.nodes, "Also give a `launcher` that starts a command once on each node.");
  }
  const usesSystemLauncher = systemLauncher !== undefined && launcher === systemLauncher.name;
  const usersLauncher = launcher && !usesSystemLauncher ? [{ shell: launcher }] : [];
  const fullRequest = usesSystemLauncher && isMultiNode ? { ...request, surviveNodeLoss: true } : request;
  const variables = jobVariables(system.syntax.jobId(fullRequest), options.granted);
  const variableWords = variableFlag
    ? variables.map(([name]) => ({ shell: `${variableFlag}=${name}="$${name}"` }))
    : [];
  const commandFor = (header: DirectiveSetting[]): string => {
    const launcherWords = usesSystemLauncher ? systemLauncher.words(header) : usersLauncher;
    return [...launcherWords, ...options.command, ...variableWords].map(spellWord).join(" ");
  };

  return renderScript("job", system, fullRequest, options, (header: DirectiveSetting[]) => ({
    cwd: request.transferFiles ? undefined : cwd,
    environment: Object.entries(environment),
    jobVariables: variables,
    command: commandFor(header),
    epilogue: jobScriptEpilogue,
    onWarning,
    onStop,
    // Users' shell text may set a trap or name a function, and neither survives an exec.
    canExec: [jobScriptPrologue, jobScriptEpilogue, onWarning, onStop, usersLauncher].every(
      (lines) => lines.length === 0,
    ),
  }));
}

/** The variables that tell a worker about its job, each with shell text for its value. worker/ reads them. */
function jobVariables(jobId: string, granted: GrantedResources | undefined): [name: string, shell: string][] {
  return [["BATCHPOOL_JOB_ID", jobId], ["BATCHPOOL_JOB_START", "$(date +%s)"], ...grantVariables(granted)];
}

export function grantVariables(granted: GrantedResources | undefined): [name: string, shell: string][] {
  const variables = {
    BATCHPOOL_JOB_CORES: granted?.cores,
    BATCHPOOL_JOB_MEMORY_MIB: granted?.memoryMiB,
    BATCHPOOL_JOB_GPUS: granted?.gpus,
  };
  return Object.entries(variables).flatMap(([name, shell]) => (shell === undefined ? [] : [[name, shell]]));
}

/** Renders templates/NAME.sh.eta, which gets `header`, `prologue`, `jobId`, `quote` and `data`. */
export function renderScript(
  name: string,
  { syntax }: BatchSystem,
  request: JobRequest,
  options: ScriptOptions,
  data: object | ((header: DirectiveSetting[]) => object),
): JobScript {
  const { shebang = DEFAULT_SHEBANG, jobScriptPrologue = [] } = options;
  checkOneLine("shebang", shebang);
  const shell = POSIX_SHELL.exec(shebang)?.[1];
  if (!shell) throw invalidOption("shebang", shebang, 'Name bash or another POSIX shell, as in "#!/bin/bash -l".');

  const directives = headerDirectives(syntax, request, options);
  const header = directives.flatMap((directive) => syntax.parse(directive));
  const preamble = syntax.preamble?.(request, header, shebang) ?? [];
  const parts = prologueParts(jobScriptPrologue);
  const text = render(name, {
    header: render("header", { shebang, prefix: syntax.prefix, directives, preamble }).trimEnd(),
    prologue: parts.length > 0 ? render("prologue", { shell, parts, marker: PROLOGUE_FAILED_MARKER }).trimEnd() : "",
    jobId: syntax.jobId(request),
    ...(typeof data === "function" ? (data(header) as object) : data),
  });
  return { text, header, logPath: (id) => syntax.logPath(header, id, request) };
}

/** Saves a script, and makes sure that its job can write a log: a job that cannot fails without a word. */
export function saveScript(path: string, text: string, logDirectory: string): void {
  try {
    mkdirSync(logDirectory, { recursive: true });
    accessSync(logDirectory, constants.W_OK);
    writeFileSync(path, text, { mode: 0o700 });
  } catch (cause) {
    const message = `Cannot save ${path} and prepare for its log in ${logDirectory}: ${messageOf(cause)}.`;
    const fix = "Free some space, or choose another `directory` or `logDirectory`.";
    throw new BatchpoolError("SUBMIT_FAILED", `${message} ${fix}`, { cause });
  }
}

/** A word in which the shell expands variables, and everything else stays text. */
export function expandVariables(text: string): ShellWord {
  // The variables are at the odd indexes.
  const parts = text.split(VARIABLE);
  if (parts.length === 1) return text;
  const spelled = parts.map((part, index) => (index % 2 === 1 ? `"${part}"` : part && quoteShell(part)));
  return { shell: spelled.join("") };
}

function spellWord(word: ShellWord): string {
  return typeof word === "string" ? quoteShell(word) : word.shell;
}

let eta: Eta | undefined;
const templates = new Map<string, ReturnType<Eta["compile"]>>();

function render(name: string, data: object): string {
  if (!eta) {
    // Loaded only now, since a local cluster renders nothing.
    const library = createRequire(import.meta.url)("eta") as { Eta: typeof Eta };
    eta = new library.Eta({ autoEscape: false, autoTrim: false });
  }
  let template = templates.get(name);
  if (!template) {
    const source = readFileSync(packagePath("templates", `${name}.sh.eta`), "utf8");
    // A line that holds only a tag must not become an empty line of the script.
    template = eta.compile(source.replaceAll(/^(<%[^=~].*?)-?%>\n/gm, "$1%>"));
    templates.set(name, template);
  }
  return eta.render(template, { quote: quoteShell, ...data });
}
