// The scripts that the engine has loaded, as the inspector lists them.
import { readFileSync } from "node:fs";
import type { Debugger } from "node:inspector";
import { createRequire } from "node:module";
import { isAbsolute, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isFile } from "../file-names.js";
import { withAllScripts } from "./debugger.js";
import { post } from "./inspector.js";

/** A piece of JavaScript as the engine got it, after any loader. */
export interface Script {
  id: string;
  url: string;
  /** Absent for Node's own code, the REPL, `node -e` and `eval`. */
  file?: string;
  /** The URL that its imports are relative to. */
  baseUrl: string;
  isModule: boolean;
  /** Where the text starts, in the lines and columns of the engine's locations. */
  startLine: number;
  startColumn: number;
  sourceMapUrl?: string;
  /** Fetched when it is needed. See `textOf`. */
  text?: string;
}

const LINE_END = /\r\n|[\n\r\u2028\u2029]/;

const scripts = new Map<string, Script>();
const scriptsByFile = new Map<string, Script>();
/** Files that were looked for in vain. Only `require` can load one before the driver awaits. */
const unloadedFiles = new Set<string>();

export function scriptWithId(id: string): Script | undefined {
  if (!scripts.has(id)) refreshScripts();
  return scripts.get(id);
}

/** The script of a file. Undefined if the driver has not loaded it, and for JSON and addons. */
export function scriptOfFile(file: string): Script | undefined {
  if (scriptsByFile.has(file) || !/\.[cm]?[jt]sx?$/.test(file)) return scriptsByFile.get(file);
  const isRequired = file in createRequire(import.meta.url).cache;
  if (!isRequired && unloadedFiles.has(file)) return undefined;
  refreshScripts();
  if (scriptsByFile.has(file)) return scriptsByFile.get(file);
  if (isRequired) {
    scriptsByFile.set(file, droppedScript(file));
  } else {
    if (unloadedFiles.size === 0) queueMicrotask(() => unloadedFiles.clear());
    unloadedFiles.add(file);
  }
  return scriptsByFile.get(file);
}

/** The engine drops the script of a CommonJS module that has no function, such as one that holds only constants. */
function droppedScript(file: string): Script {
  const url = pathToFileURL(file).href;
  const text = isFile(file) ? readFileSync(file, "utf8") : "";
  return { id: url, url, file, baseUrl: url, isModule: false, startLine: 0, startColumn: 0, text };
}

/** The scripts that had been loaded at the latest `refreshScripts`. */
export function knownScripts(): Script[] {
  return [...scripts.values()];
}

export function isNodeScript({ url }: Script): boolean {
  return url.startsWith("node:");
}

/** The script's source. Empty if the engine has dropped the script since it was listed. */
export function textOf(script: Script): string {
  if (script.text === undefined) {
    // If one file of a package is needed, others usually follow, so the whole package is fetched.
    const packageUrl = /^.*\/node_modules\/(@[^/]+\/)?[^/]+\//.exec(script.url)?.[0];
    refreshScripts((other) => (packageUrl ? other.url.startsWith(packageUrl) : other === script));
  }
  script.text ??= "";
  return script.text;
}

/**
 * Lists the scripts again, and fetches the texts that `wantsText` picks. Turning the debugger on is what takes the
 * time, so the texts of all files outside node_modules are fetched on the same occasion.
 */
export function refreshScripts(wantsText: (script: Script) => boolean = () => false): void {
  const live: Script[] = [];
  const onScript = (event: Debugger.ScriptParsedEventDataType): void => {
    const script = scripts.get(event.scriptId) ?? scriptFrom(event);
    scripts.set(script.id, script);
    if (script.file && !scriptsByFile.has(script.file)) scriptsByFile.set(script.file, script);
    live.push(script);
  };
  withAllScripts(onScript, () => {
    const wanted = live.filter((script) => wantsText(script) || isOutsidePackages(script));
    for (const script of wanted) script.text ??= fetchText(script.id);
  });
}

function fetchText(scriptId: string): string {
  return post<Debugger.GetScriptSourceReturnType>("Debugger.getScriptSource", { scriptId }).scriptSource;
}

function isOutsidePackages({ file }: Script): boolean {
  return file !== undefined && !file.includes("node_modules");
}

function scriptFrom(event: Debugger.ScriptParsedEventDataType): Script {
  const url = isAbsolute(event.url) ? pathToFileURL(event.url).href : event.url;
  const path = url.startsWith("file:///") ? fileURLToPath(url) : undefined;
  const file = path && !/\[(eval|stdin)\d*\]/.test(path) ? path : undefined;
  return {
    id: event.scriptId,
    url,
    file,
    baseUrl: file ? url : pathToFileURL(join(process.cwd(), "[eval]")).href,
    isModule: event.isModule ?? false,
    startLine: event.startLine,
    startColumn: event.startColumn,
    sourceMapUrl: event.sourceMapURL || undefined,
  };
}

/** The index of a location in the script's text. */
export function offsetOf(script: Script, { lineNumber, columnNumber = 0 }: Debugger.Location): number {
  const text = textOf(script);
  const lineEnd = new RegExp(LINE_END, "g");
  // Each test moves `lastIndex` to the start of the next line.
  for (let line = script.startLine; line < lineNumber; line++) lineEnd.test(text);
  return lineEnd.lastIndex + columnNumber - (lineNumber === script.startLine ? script.startColumn : 0);
}

/** The reverse of `offsetOf`. */
export function positionOf(script: Script, offset: number): { line: number; column: number } {
  const earlierLines = textOf(script).slice(0, offset).split(LINE_END);
  const sameLine = earlierLines.pop() ?? "";
  const indent = earlierLines.length === 0 ? script.startColumn : 0;
  return { line: script.startLine + earlierLines.length, column: indent + sameLine.length };
}
