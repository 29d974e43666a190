// Finds and reads dask's configuration files.
import { accessSync, constants, readdirSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";
import type * as Yaml from "yaml";
import { BatchpoolError, codeOf, invalidOption, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { expandHome } from "../../common/paths.js";
import { formatSize, KiB } from "../../common/units.js";

const MAX_FILE_BYTES = 256 * KiB;
/** A blank that pasting leaves behind, where YAML needs a plain one: in the indentation, or after a dash or a key. */
const ODD_BLANK = /^[ \t]*(?:(?:-|[\w-]+:)[ \t]*)?[\u00A0\u2000-\u200B\u202F\u3000]/m;

export interface ConfigEntry {
  value: unknown;
  /** Where it is written, for messages. */
  place: string;
  /** Set if it is text in a file that has no quotes around it, which dask may take for a number. */
  isUnquoted?: boolean;
}
/** The keys of one section of `jobqueue`, in kebab-case. Those of a nested mapping are `outer.inner`. */
export type ConfigSection = Map<string, ConfigEntry>;

/** Dask's places, each of which overrides those before it. */
export function usualPlaces(): string[] {
  const { DASK_ROOT_CONFIG = "/etc/dask", CONDA_PREFIX, VIRTUAL_ENV, DASK_CONFIG } = process.env;
  const prefixes = [CONDA_PREFIX, VIRTUAL_ENV].map((prefix) => prefix && join(prefix, "etc", "dask"));
  const places = [DASK_ROOT_CONFIG, ...prefixes, join(homedir(), ".config", "dask"), DASK_CONFIG];
  return places.filter((place): place is string => Boolean(place));
}

/** The sections of `jobqueue` in a file or a directory, or else in the usual places and the environment. */
export function readSections(path?: string): Map<string, ConfigSection> {
  const sections = new Map<string, ConfigSection>();
  const add: AddEntry = (name, key, entry) => {
    const section = sections.get(name) ?? new Map<string, ConfigEntry>();
    addEntry(section, key.replace(/^[^.]+/, kebab), entry);
    sections.set(name, section);
  };
  const files = path === undefined ? usualFiles() : filesAt(expandHome(path), true);
  for (const file of files) readFile(file, add);
  if (path === undefined) readEnvironment(add);
  return sections;
}

export function badConfig(place: string, problem: string, cause?: unknown): BatchpoolError {
  return new BatchpoolError("INVALID_OPTION", `${place}: ${problem}`, { cause, details: { option: "config" } });
}

type AddEntry = (section: string, key: string, entry: ConfigEntry) => void;

const kebab = (key: string): string => key.replaceAll("_", "-");
// Loaded only now: most scripts read no YAML.
const loadYaml = (): typeof Yaml => createRequire(import.meta.url)("yaml") as typeof Yaml;

/** As in dask, a later value replaces an earlier one, but a later mapping adds to it. */
function addEntry(section: ConfigSection, key: string, entry: ConfigEntry): void {
  const { value, place } = entry;
  const earlier = section.get(key)?.value;
  if (key === "scheduler-options") {
    for (const [inner, part] of entriesOf(value, place, key)) section.set(`${key}.${inner}`, { value: part, place });
  } else if (isMapping(earlier) && isMapping(value)) {
    section.set(key, { value: { ...earlier, ...value }, place });
  } else {
    section.set(key, entry);
  }
}

function isMapping(value: unknown): value is object {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Dask passes over a file that it may not read, such as another group's in /etc/dask. */
function usualFiles(): string[] {
  const files = usualPlaces().flatMap((place) => filesAt(place, false));
  return files.filter((file) => {
    try {
      accessSync(file, constants.R_OK);
      return true;
    } catch (error) {
      notify(`${file} is left out of dask's configuration: ${messageOf(error)}.`);
      return false;
    }
  });
}

/** The file, or the configuration files in the directory. Dask passes over a usual place that it cannot read. */
function filesAt(place: string, isRequired: boolean): string[] {
  try {
    if (!statSync(place).isDirectory()) return [place];
    const names = readdirSync(place).filter((name) => /\.(ya?ml|json)$/i.test(name));
    return names.sort().map((name) => join(place, name));
  } catch (error) {
    if (!isRequired && ["ENOENT", "ENOTDIR", "EACCES"].includes(codeOf(error) ?? "")) return [];
    throw invalidOption("config", place, `It cannot be read (${messageOf(error)}). Give the path of a jobqueue.yaml.`);
  }
}

function readText(file: string): string {
  try {
    const stats = statSync(file);
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) {
      throw new Error(`no file of up to ${formatSize(MAX_FILE_BYTES)}`);
    }
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const fix = codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA" ? " Save it as UTF-8." : "";
    throw badConfig(file, `It cannot be read (${messageOf(error)}).${fix}`, error);
  }
}

function readFile(file: string, add: AddEntry): void {
  const { LineCounter, isMap, isScalar, parseDocument, visit } = loadYaml();
  const lineCounter = new LineCounter();
  const text = readText(file).replaceAll(/\r\n?/g, "\n");
  const document = parseDocument(text, { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false });
  const placeAt = (offset?: number): string =>
    offset === undefined ? file : `${file}, line ${lineCounter.linePos(offset).line}`;
  const oddBlankAt = text.search(ODD_BLANK);
  if (oddBlankAt >= 0) {
    throw badConfig(
      placeAt(oddBlankAt),
      "It has a non-breaking or invisible space, as pasted from a web page. Retype it.",
    );
  }
  const [error] = document.errors;
  if (error) {
    const fix = error.code === "TAB_AS_INDENT" ? " Indent with spaces." : "";
    throw badConfig(placeAt(error.pos[0]), `${error.message}.${fix}`, error);
  }
  visit(document, {
    Scalar(_, node) {
      // An account such as 0123 or 1e5 is not the number that it looks like.
      if (typeof node.value === "number" && String(node.value) !== node.source) node.value = node.source;
    },
  });
  const howWritten = (name: string, key: string): Omit<ConfigEntry, "value"> => {
    const section = document.getIn(["jobqueue", name]);
    const pair = isMap(section) ? section.items.findLast((pair) => String(pair.key) === key) : undefined;
    return {
      place: placeAt(isScalar(pair?.key) ? pair.key.range?.[0] : undefined),
      isUnquoted: isScalar(pair?.value) && pair.value.type === "PLAIN",
    };
  };

  let content: { jobqueue?: unknown } | null;
  try {
    content = document.toJS() as typeof content;
  } catch (error) {
    throw badConfig(file, `${messageOf(error)}.`, error);
  }
  for (const [name, section] of entriesOf(content?.jobqueue, file, "jobqueue")) {
    for (const [key, value] of entriesOf(section, file, `jobqueue.${name}`)) {
      add(name, key, { value, ...howWritten(name, key) });
    }
  }
}

function entriesOf(mapping: unknown, place: string, name: string): [string, unknown][] {
  if (isMapping(mapping ?? {})) return Object.entries(mapping ?? {});
  throw badConfig(place, `\`${name}\` must hold indented lines of the form "key: value".`);
}

/** Such as `DASK_JOBQUEUE__SLURM__QUEUE=debug`. */
function readEnvironment(add: AddEntry): void {
  for (const [variable, text = ""] of Object.entries(process.env)) {
    const [root, name, ...keys] = variable.toLowerCase().split("__");
    if (root !== "dask_jobqueue" || !name || keys.length === 0) continue;
    let value: unknown = /^(none|null)$/i.test(text) ? null : text;
    try {
      if (/^([[{"']|[1-9]\d*$)/.test(text)) value = loadYaml().parse(text);
    } catch (error) {
      throw badConfig(variable, messageOf(error), error);
    }
    add(name, keys.join("."), { value, place: variable });
  }
}
