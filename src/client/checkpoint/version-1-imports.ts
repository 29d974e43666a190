// Part of the file format. A fingerprint of version 1 lists the modules that this expression found. It sees some
// imports that are not there, as in a template string, and misses others, as after the regular expression /'/. Such
// a fingerprint can therefore be compared only with a list that is made in the same way. Do not improve it.
import { readCode, resolveImports } from "../../functions/capture/module-graph.js";

const STRING = String.raw`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'`;
const COMMENT = String.raw`(?<!:)//.*|(?<![^\s(,;={])/\*[^]*?\*/`;
const TYPE_IMPORT = String.raw`\b(?:import|export)\s+type\s[\w\s{},*$]*?\bfrom\s*(?:${STRING})`;
const BEFORE_SPECIFIER = String.raw`\b(?:from|import|import\s*\(|require\s*\(|new\s+URL\s*\((?=[^,()]*\.wasm.,))`;
const IMPORT = String.raw`${BEFORE_SPECIFIER}\s*(?<quoted>${STRING}|\`[^\`$]*\`)(?!\s*\+)`;
/** The first three are matched only to skip them. */
const TOKEN = new RegExp([COMMENT, STRING, TYPE_IMPORT, IMPORT].join("|"), "g");

export function importsInVersion1(file: string): string[] {
  const tokens = [...readCode(file).matchAll(TOKEN)];
  const specifiers = tokens.flatMap(({ groups }) => groups?.quoted?.slice(1, -1) ?? []);
  return resolveImports(specifiers, file);
}
