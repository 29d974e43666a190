import type { Debugger } from "node:inspector";
import { isAbsolute, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { post, withDebugger } from "./inspector.js";

/** A piece of JavaScript as the engine got it, after any loader. */
export interface Script {
  id: string;
  url: string;
  /** Absent for Node's own code, the REPL, `node -e` and `eval`. */
  file?: string;
  /** The URL that its imports are relative to. */
  base: string;
  isModule: boolean;
  startLine: number;
  startColumn: number;
  sourceMapUrl?: string;
  text?: string;
}

const scripts = new Map<string, Script>();

export function scriptWithId(id: string): Script | undefined {
  if (!scripts.has(id)) refreshScripts();
  return scripts.get(id);
}

/** Those that were loaded when a script was last looked for. */
export function knownScripts(): Script[] {
  return [...scripts.values()];
}

export function isNodeScript({ url }: Script): boolean {
  return url.startsWith("node:");
}

/** Empty if the engine has since dropped the script. */
export function textOf(script: Script): string {
  // One file of a package is seldom the last that is needed.
  const [folder] = /^.*\/node_modules\/(@[^/]+\/)?[^/]+\//.exec(script.url) ?? [];
  if (script.text === undefined) refreshScripts((other) => (folder ? other.url.startsWith(folder) : other === script));
  return (script.text ??= "");
}

/** Turning the debugger on is the dear part, so the texts that are likely to be needed are fetched at once. */
export function refreshScripts(wantsText: (script: Script) => boolean = () => false): void {
  const live: Script[] = [];
  const note = (event: Debugger.ScriptParsedEventDataType): void => {
    if (!scripts.has(event.scriptId)) scripts.set(event.scriptId, describe(event));
    live.push(scripts.get(event.scriptId)!);
  };
  withDebugger("Debugger.scriptParsed", note, () => {
    for (const script of live.filter((script) => wantsText(script) || isOwnCode(script))) {
      script.text ??= post<Debugger.GetScriptSourceReturnType>("Debugger.getScriptSource", {
        scriptId: script.id,
      }).scriptSource;
    }
  });
}

function isOwnCode({ file }: Script): boolean {
  return file !== undefined && !file.includes("node_modules");
}

function describe(event: Debugger.ScriptParsedEventDataType): Script {
  const url = isAbsolute(event.url) ? pathToFileURL(event.url).href : event.url;
  const path = url.startsWith("file:///") ? fileURLToPath(url) : undefined;
  const file = path && !/\[(eval|stdin)\d*\]/.test(path) ? path : undefined;
  return {
    id: event.scriptId,
    url,
    file,
    base: file ? url : pathToFileURL(join(process.cwd(), "[eval]")).href,
    isModule: event.isModule ?? false,
    startLine: event.startLine,
    startColumn: event.startColumn,
    sourceMapUrl: event.sourceMapURL || undefined,
  };
}

export function offsetOf(script: Script, { lineNumber, columnNumber = 0 }: Debugger.Location): number {
  const text = textOf(script);
  const lineEnd = /\r\n|[\n\r\u2028\u2029]/g;
  for (let line = script.startLine; line < lineNumber; line++) lineEnd.test(text);
  return lineEnd.lastIndex + columnNumber - (lineNumber === script.startLine ? script.startColumn : 0);
}
