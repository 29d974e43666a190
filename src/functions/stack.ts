import { readFileSync } from "node:fs";
import { SourceMap, type SourceMapping, type SourceMapPayload } from "node:module";
import { fileURLToPath } from "node:url";
import { hasInspector } from "./capture/inspector.js";
import { isNodeScript, knownScripts, positionOf, refreshScripts, type Script, textOf } from "./capture/scripts.js";
import { sourceWithId } from "./capture/syntax.js";
import { isInheritedScript } from "./inheritance.js";
import { CODE_URL } from "./payload.js";

interface LoadedSourceMap {
  entries: SourceMap;
  /** The URL that its sources are relative to. */
  url: string;
}

/** Where a shipped function starts in the driver's script. */
interface Origin {
  script: Script;
  /** The line and the column count from zero, as in the inspector and in source maps. */
  line: number;
  column: number;
  map?: LoadedSourceMap;
}

const FRAME = new RegExp(`${CODE_URL}(\\w+):(\\d+):(\\d+)`, "g");
const origins = new Map<string, Origin | undefined>();

/**
 * Points the frames of shipped code at the file and line where it was written. It is done in the driver and only
 * after a task has failed, so it costs other tasks nothing. Of two functions with the same text, the first is named.
 */
export function locateFrames(stack: string, onLocated?: (frame: string, position: string) => void): string {
  return stack.replaceAll(FRAME, (frame, id: string, lineText: string, columnText: string) => {
    if (!origins.has(id)) origins.set(id, findOrigin(id));
    const origin = origins.get(id);
    // A frame's line and column count from one, and `compileCode` puts one line of its own before the source.
    const lineInSource = Number(lineText) - 2;
    if (!origin || lineInSource < 0) return frame;
    const indent = lineInSource === 0 ? origin.column : 0;
    const position = formatPosition(origin, origin.line + lineInSource, indent + Number(columnText) - 1);
    onLocated?.(frame, position);
    return position;
  });
}

/** The frames of shipped code that `locateFrames` has left in a stack. */
export function shippedFramesIn(stack: string): string[] {
  return stack.match(FRAME) ?? [];
}

function findOrigin(id: string): Origin | undefined {
  const source = sourceWithId(id);
  if (source === undefined || !hasInspector()) return undefined;
  // In a runner, it may lie within a function that was sent there. Whoever has sent that one then goes on from there.
  const mayBeOrigin = (script: Script): boolean =>
    isInheritedScript(script) ? script.url !== CODE_URL + id : !script.url.startsWith(CODE_URL);
  const search = (wantsText?: (script: Script) => boolean): Script | undefined => {
    refreshScripts(wantsText);
    return knownScripts().find((script) => mayBeOrigin(script) && script.text?.includes(source));
  };
  // The texts of installed packages are fetched only if the project's own files do not hold the source.
  const script = search() ?? search((script) => !isNodeScript(script));
  if (!script) return undefined;
  const { line, column } = positionOf(script, textOf(script).indexOf(source));
  return { script, line, column, map: sourceMapOf(script) };
}

function sourceMapOf({ sourceMapUrl, baseUrl }: Script): LoadedSourceMap | undefined {
  if (!sourceMapUrl) return undefined;
  try {
    const inline = /^data:.*?base64,(.*)/.exec(sourceMapUrl)?.[1];
    const url = inline ? baseUrl : new URL(sourceMapUrl, baseUrl).href;
    const json = inline ? Buffer.from(inline, "base64").toString() : readFileSync(new URL(url), "utf8");
    return { entries: new SourceMap(JSON.parse(json) as SourceMapPayload), url };
  } catch {
    return undefined; // With a missing or broken map, the compiled file is the best that can be named.
  }
}

function formatPosition({ script, map }: Origin, line: number, column: number): string {
  const entry: Partial<SourceMapping> = map?.entries.findEntry(line, column) ?? {};
  const { originalSource, originalLine = 0, originalColumn = 0 } = entry;
  if (!map || originalSource === undefined) return `${script.file ?? script.url}:${line + 1}:${column + 1}`;
  const url = new URL(originalSource, map.url);
  const file = url.protocol === "file:" ? fileURLToPath(url) : url.href;
  return `${file}:${originalLine + 1}:${originalColumn + 1}`;
}
