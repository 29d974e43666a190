import { readFileSync } from "node:fs";
import { SourceMap, type SourceMapping, type SourceMapPayload } from "node:module";
import { fileURLToPath } from "node:url";
import { hasInspector } from "./capture/inspector.js";
import { isNodeScript, knownScripts, refreshScripts, type Script } from "./capture/scripts.js";
import { sourceWithId } from "./capture/syntax.js";
import { CODE_URL } from "./payload.js";

interface Origin {
  script: Script;
  /** From zero, as the engine counts them. */
  line: number;
  column: number;
  map?: { entries: SourceMap; url: string };
}

const FRAME = new RegExp(`${CODE_URL}(\\w+):(\\d+):(\\d+)`, "g");
const origins = new Map<string, Origin | undefined>();

/**
 * Points the frames of shipped code at the file and line where it was written. This waits until a task has failed,
 * so that tasks which succeed never pay for it. Of two functions with the same text, the first is named.
 */
export function locateFrames(stack: string): string {
  return stack.replaceAll(FRAME, (frame, id: string, lineText: string, columnText: string) => {
    if (!origins.has(id)) origins.set(id, findOrigin(id));
    const origin = origins.get(id);
    const linesDown = Number(lineText) - 2;
    if (!origin || linesDown < 0) return frame;
    return describe(origin, origin.line + linesDown, Number(columnText) - 1 + (linesDown === 0 ? origin.column : 0));
  });
}

function findOrigin(id: string): Origin | undefined {
  const source = sourceWithId(id);
  if (source === undefined || !hasInspector()) return undefined;
  const search = (wantsText?: (script: Script) => boolean): Script | undefined => {
    refreshScripts(wantsText);
    return knownScripts().find(({ url, text }) => !url.startsWith(CODE_URL) && text?.includes(source));
  };
  const script = search() ?? search((script) => !isNodeScript(script));
  if (!script) return undefined;
  const lines = script.text!.slice(0, script.text!.indexOf(source)).split(/\r\n|[\n\r\u2028\u2029]/);
  const column = lines.at(-1)!.length + (lines.length === 1 ? script.startColumn : 0);
  return { script, line: script.startLine + lines.length - 1, column, map: sourceMapOf(script) };
}

function sourceMapOf({ sourceMapUrl, base }: Script): Origin["map"] {
  if (!sourceMapUrl) return undefined;
  try {
    const inline = /^data:.*?base64,(.*)/.exec(sourceMapUrl)?.[1];
    const url = inline ? base : new URL(sourceMapUrl, base).href;
    const json = inline ? Buffer.from(inline, "base64").toString() : readFileSync(new URL(url), "utf8");
    return { entries: new SourceMap(JSON.parse(json) as SourceMapPayload), url };
  } catch {
    return undefined; // With a missing or broken map, the compiled file is the best that can be named.
  }
}

function describe({ script, map }: Origin, line: number, column: number): string {
  const entry: Partial<SourceMapping> = map?.entries.findEntry(line, column) ?? {};
  if (entry.originalSource === undefined) return `${script.file ?? script.url}:${line + 1}:${column + 1}`;
  const url = new URL(entry.originalSource, map!.url);
  const file = url.protocol === "file:" ? fileURLToPath(url) : url.href;
  return `${file}:${entry.originalLine! + 1}:${entry.originalColumn! + 1}`;
}
