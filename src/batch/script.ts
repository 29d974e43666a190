import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Eta } from "eta";
import { invalidOption } from "../common/errors.js";
import { packagePath } from "../common/package.js";
import { quoteShell } from "../common/shell.js";
import { checkOneLine, headerDirectives, type HeaderOptions } from "./header.js";
import { prologueParts } from "./prologue.js";
import type { BatchSystem, JobRequest, DirectiveSetting, ShellWord } from "./system.js";

export type { ShellWord };

export interface ScriptOptions extends HeaderOptions {
  shebang?: string;
  /** Shell lines that run first. One that fails ends the job. */
  jobScriptPrologue?: readonly string[];
  /** Shell lines that run last, however the command ended. */
  jobScriptEpilogue?: readonly string[];
}

export interface JobOptions extends ScriptOptions {
  command: readonly ShellWord[];
  cwd?: string;
  /**
   * The name of the system's launcher, for its whole line, or shell text to put before the command.
   * Several nodes imply the former, unless this is `false`.
   */
  launcher?: string | false;
  /** Exported before the prologue. */
  environment?: Record<string, string>;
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
const POSIX_SHELL = /^#!.*[/ ](bash|sh|dash|ash|ksh|zsh)(?:\s|$)/;

/** The script of a job that runs one command: a worker, or a master. */
export function renderJob(system: BatchSystem, request: JobRequest, options: JobOptions): JobScript {
  const {
    cwd,
    environment = {},
    onWarning = [],
    onStop = [],
    jobScriptPrologue = [],
    jobScriptEpilogue = [],
  } = options;
  const own = system.syntax.launcher;
  const isMultiNode = (request.nodes ?? 1) > 1;
  const launcher = options.launcher ?? (isMultiNode && own ? own.name : false);
  if (isMultiNode && !own && options.launcher === undefined) {
    throw invalidOption("nodes", request.nodes, "Also give a `launcher` that starts a command once on each node.");
  }
  const usesOwn = own !== undefined && launcher === own.name;
  const fullRequest = usesOwn && isMultiNode ? { ...request, surviveNodeLoss: true } : request;
  const prefix = !usesOwn && launcher ? [{ shell: launcher }] : [];

  return renderScript("job", system, fullRequest, options, (header: DirectiveSetting[]) => ({
    cwd: request.transferFiles ? undefined : cwd,
    environment: Object.entries(environment),
    command: [...(usesOwn ? own.words(header) : prefix), ...options.command].map(spellWord).join(" "),
    epilogue: jobScriptEpilogue,
    onWarning,
    onStop,
    // Users' shell text may set a trap or name a function, and neither survives an exec.
    canExec: [jobScriptPrologue, jobScriptEpilogue, onWarning, onStop, prefix].every((lines) => lines.length === 0),
  }));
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
    prologue: parts.length > 0 ? render("prologue", { shell, parts }).trimEnd() : "",
    jobId: syntax.jobId(request),
    ...(typeof data === "function" ? (data(header) as object) : data),
  });
  return { text, header, logPath: (id) => syntax.logPath(header, id, request) };
}

/** A word in which `$NAME`, `${NAME}` and `${NAME:-/a/path}` expand on the node, and everything else stays text. */
export function expandVariables(text: string): ShellWord {
  const parts = text.split(/(\$[a-z_]\w*|\$\{[a-z_]\w*(?::-(?:[\w./-]|\$[a-z_])*)?\})/i);
  const spelled = parts.map((part, index) => (index % 2 === 1 ? `"${part}"` : part && quoteShell(part)));
  return parts.length === 1 ? text : { shell: spelled.join("") };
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
    // A line that holds only a tag leaves no trace; every other newline is the script's.
    template = eta.compile(source.replaceAll(/^(<%[^=~].*?)-?%>\n/gm, "$1%>"));
    templates.set(name, template);
  }
  return eta.render(template, { quote: quoteShell, ...data });
}
