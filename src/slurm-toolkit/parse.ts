import { show } from "../common/errors.js";
import { readOptions, type GivenOption } from "./sbatch-options.js";
import { foreignOptions } from "./foreign.js";
import { readHeader, scriptError, type Component, type Header, type ScriptWarning } from "./header.js";
import { isMailType, readMailTypes, refusal, toRequest } from "./request.js";
import type { OptionValue, OptionValues, ScriptRequest } from "./request.js";

export interface ParsedJobScript {
  request: ScriptRequest;
  /** What sbatch would ignore, misread or refuse, though the meaning is clear. In order of line. */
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

/** Reads a job script's header as sbatch does. What has no clear meaning is an `INVALID_SCRIPT`, with its `line`. */
export function parseJobScript(text: string): ParsedJobScript {
  const { components, warnings } = readScript(text);
  const [first, ...hetComponents] = components.map(({ values }) => toRequest(values));
  return { request: hetComponents.length > 0 ? { ...first, hetComponents } : { ...first }, warnings };
}

export interface ReadComponent extends Component {
  /** Its #SBATCH options as written, repeats included. */
  given: GivenOption[];
  /** What is in force for it. */
  values: OptionValues;
}

export function readScript(text: string): Omit<Header, "components"> & { components: ReadComponent[] } {
  const header = readHeader(text);
  const { lines, warnings } = header;
  let foreign: ReturnType<typeof foreignOptions> | undefined;
  let values: OptionValues = new Map();
  const components = header.components.map((component) => {
    values = new Map([...values].filter(([name]) => !PER_COMPONENT.has(name)));
    const lineOf = (word: number): number => component.words[word]?.line.number ?? 1;
    const { options: given, problems } = readOptions(component.words.map((word) => word.text));
    for (const { kind, at, message } of problems) {
      if (kind !== "unknown") throw scriptError(lineOf(at), message + pastingHint(component.words[at]?.text));
      warnings.push({ line: lineOf(at), message: `${message} It works only where a site's plugin adds it.` });
    }
    for (const { name, value, last } of given) apply(values, name, value ?? true, lineOf(last), warnings);
    if (!values.has("ignore-pbs")) {
      for (const { pair, line } of (foreign ??= foreignOptions(lines, warnings)))
        apply(values, ...pair, line, warnings);
    }
    return { ...component, given, values };
  });
  warnings.sort((a, b) => a.line - b.line);
  return { ...header, components };
}

function apply(values: OptionValues, name: string, value: OptionValue, line: number, warnings: ScriptWarning[]): void {
  const hint = refusal(name, value);
  const text = value === true ? "" : value;
  if (hint) throw scriptError(line, `sbatch refuses ${show(text)} for --${name}. ${hint}${pastingHint(text)}`);
  if (PATHS.has(name) && /^~|\$[\w{(]/.test(text)) {
    warnings.push({ line, message: `sbatch expands neither ~ nor variables in --${name}. Write the path in full.` });
  }
  if (name === "requeue") values.delete("no-requeue");
  if (name === "no-requeue") values.delete("requeue");
  if (name !== "mail-type") return void values.set(name, value);

  const ignored = text.split(",").find((type) => type !== "" && !isMailType(type));
  if (ignored) warnings.push({ line, message: `sbatch ignores the mail type ${show(ignored)}.` });
  // The one option that adds up, so a NONE takes nothing away.
  const types = [String(values.get(name) ?? ""), text].flatMap((list) => readMailTypes(list) ?? []);
  values.set(name, [...new Set(types)].filter((type) => type !== "NONE").join() || "NONE");
}

function pastingHint(word = ""): string {
  if (word.includes("\uFFFD")) return " It holds a character that is not UTF-8, such as a pasted dash or quote.";
  const odd = /[\u00AD\u2010-\u201F\u2212]/.exec(word)?.[0];
  return odd ? ` It holds a typographic dash or quote (${odd}), as pasted from a word processor. Retype it.` : "";
}
