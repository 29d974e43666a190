import { show } from "../common/errors.js";
import { readOptions, type GivenOption } from "./sbatch-options.js";
import { type ForeignOption, foreignOptions } from "./foreign.js";
import {
  readHeader,
  REPLACEMENT_CHARACTER,
  scriptError,
  type HeaderComponent,
  type ScriptHeader,
  type ScriptWarning,
} from "./header.js";
import { isMailType, readMailTypes, hintIfRefused, toRequest } from "./request.js";
import type { OptionValue, OptionValues, ScriptRequest } from "./request.js";

export interface ParsedJobScript {
  request: ScriptRequest;
  /** Lines whose meaning is clear, but which sbatch would ignore, misread or refuse. They are sorted by line. */
  warnings: ScriptWarning[];
}

/** A component of a heterogeneous job inherits the options of those before it, except these. */
const PER_COMPONENT = new Set(
  `bb consolidate-segments constraint contiguous core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task
  distribution exclusive external extra-node-info gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres
  gres-flags hint licenses mail-type mail-user mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile nodelist nodes
  ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket ntasks-per-tres overcommit oversubscribe
  partition power resources resv-ports segment sockets-per-node spread-job spread-segments switches thread-spec
  threads-per-core tmp tres-bind tres-per-task use-min-nodes`.split(/\s+/),
);
const PATHS = new Set(["chdir", "error", "input", "output"]);

/** Reads a job script's header as sbatch does. A `line` with no clear meaning is an `INVALID_SCRIPT` error. */
export function parseJobScript(text: string): ParsedJobScript {
  const { components, warnings } = readScript(text);
  return { request: requestOf(components), warnings };
}

export function requestOf(components: readonly ParsedComponent[]): ScriptRequest {
  const [first, ...hetComponents] = components.map(({ values }) => toRequest(values));
  return hetComponents.length > 0 ? { ...first, hetComponents } : { ...first };
}

export interface ParsedComponent extends HeaderComponent {
  /** Its #SBATCH options as written, repeats included. */
  given: GivenOption[];
  /** The options that apply to it, inherited ones included. */
  values: OptionValues;
  /** The line that sets each option that it does not inherit. */
  lineOfOption: Map<string, number>;
}

export function readScript(text: string): Omit<ScriptHeader, "components"> & { components: ParsedComponent[] } {
  const header = readHeader(text);
  const { lines, warnings } = header;
  let foreign: ForeignOption[] | undefined;
  let values: OptionValues = new Map();
  const components = header.components.map((component) => {
    values = new Map([...values].filter(([name]) => !PER_COMPONENT.has(name)));
    const lineOf = (word: number): number => component.words[word]?.line.number ?? 1;
    const { options: given, problems } = readOptions(component.words.map((word) => word.text));
    for (const { kind, at, message } of problems) {
      if (kind !== "unknown") throw scriptError(lineOf(at), message + pastingHint(component.words[at]?.text));
      warnings.push({ line: lineOf(at), message: `${message} It works only where a site's plugin adds it.` });
    }
    const settings = given.map(({ name, value, last }): Setting => ({
      name,
      value: value ?? true,
      line: lineOf(last),
    }));
    for (const setting of settings) setOption(values, setting, warnings);
    if (!values.has("ignore-pbs")) {
      // They apply to every component, but are read once, so that each line is warned of once.
      foreign ??= foreignOptions(lines, warnings);
      for (const setting of foreign) setOption(values, setting, warnings);
      settings.push(...foreign);
    }
    return { ...component, given, values, lineOfOption: new Map(settings.map(({ name, line }) => [name, line])) };
  });
  warnings.sort((a, b) => a.line - b.line);
  return { ...header, components };
}

interface Setting {
  name: string;
  value: OptionValue;
  line: number;
}

function setOption(values: OptionValues, { name, value, line }: Setting, warnings: ScriptWarning[]): void {
  const hint = hintIfRefused(name, value);
  const text = value === true ? "" : value;
  if (hint) throw scriptError(line, `sbatch refuses ${show(text)} for --${name}. ${hint}${pastingHint(text)}`);
  if (PATHS.has(name) && /^~|\$[\w{(]/.test(text)) {
    warnings.push({ line, message: `sbatch expands neither ~ nor variables in --${name}. Write the path in full.` });
  }
  if (name === "requeue") values.delete("no-requeue");
  if (name === "no-requeue") values.delete("requeue");
  if (name === "mail-type") addMailTypes(values, text, line, warnings);
  else values.set(name, value);
}

/** `--mail-type` is the one option whose repeats add up. So a NONE does not take away the types before it. */
function addMailTypes(values: OptionValues, text: string, line: number, warnings: ScriptWarning[]): void {
  const ignored = text.split(",").find((type) => type !== "" && !isMailType(type));
  if (ignored) warnings.push({ line, message: `sbatch ignores the mail type ${show(ignored)}.` });
  const earlier = String(values.get("mail-type") ?? "");
  const types = new Set([earlier, text].flatMap((list) => readMailTypes(list) ?? []));
  types.delete("NONE");
  values.set("mail-type", types.size > 0 ? [...types].join() : "NONE");
}

/** A sentence to add to an error, if the word has a character that pasting leaves behind. */
function pastingHint(word = ""): string {
  if (word.includes(REPLACEMENT_CHARACTER))
    return " It holds a character that is not UTF-8, such as a pasted dash or quote.";
  const odd = /[\u00AD\u2010-\u201F\u2212]/.exec(word)?.[0];
  return odd ? ` It holds a typographic dash or quote (${odd}), as pasted from a word processor. Retype it.` : "";
}
