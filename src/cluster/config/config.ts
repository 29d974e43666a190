// Turns the jobqueue.yaml that a site publishes for dask-jobqueue into a cluster's options. The option table says
// which key sets which option.
import type { BuiltInSystem } from "../../batch/description.js";
import type { DaskReader } from "../../batch/options/dask.js";
import { overlayOptions, type OptionRow } from "../../batch/options/row.js";
import {
  ALL_OPTIONS,
  BUILT_IN_SYSTEMS,
  DEFAULT_SYSTEM,
  describeSystem,
  optionsOfSystem,
} from "../../batch/registry.js";
import { BatchpoolError, invalidOption, messageOf, show } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { closest, definedOptions } from "../../common/options.js";
import { badConfig, readSections, usualPlaces, type ConfigEntry, type ConfigSection } from "./files.js";

/** No job is this short, so whoever wrote such a number for a system that counts minutes meant minutes. */
const SUSPECT_WALLTIME_SECONDS = 300;

const PYTHON_ONLY =
  /^(python|worker-command|worker-extra-args|extra|nanny|protocol|security|silence-logs|asynchronous|n-workers|lsf-units|use-stdin|scheduler-options\..*)$/;

export interface ConfigOverrides {
  /** The section of `jobqueue` to read, if not the one named after the batch system. */
  configName?: string;
}

export interface SiteConfig {
  system: string;
  options: Record<string, unknown>;
  /** Where each option was written. */
  places: Map<string, string>;
}

/** Makes a cluster from the configuration of its system, with `overrides` over it. */
export function fromConfig<Result>(
  system: string,
  path: string | undefined,
  { configName, ...overrides }: ConfigOverrides,
  create: (options: object) => Result,
): Result {
  if (typeof (path ?? "") !== "string") {
    throw invalidOption("path", path, "Give a path, or `undefined` for dask's usual places, and then the overrides.");
  }
  return withConfig(readConfig(path ?? undefined, system, configName), overrides, create);
}

/** With no `wanted` system, the file must settle it: it has one system's section, or the default system's. */
export function readConfig(path: string | undefined, wanted?: string, configName?: string): SiteConfig {
  const sections = new Map([...readSections(path)].filter(([, section]) => [...section.values()].some(isSet)));
  const system = wanted ?? soleSystem(path, [...sections.keys()]);
  // A local cluster and an allocation have no description. A section of that name is read as the default system's is.
  const description = BUILT_IN_SYSTEMS.get(system);
  const name = configName ?? description?.dask.section ?? system;
  const section = sections.get(name);
  if (section) return { system, ...translate(section, description ?? describeSystem(DEFAULT_SYSTEM)) };

  const problem = `has no settings under \`jobqueue.${name}\``;
  const others = sections.size > 0 ? `It has them for: ${[...sections.keys()].join(", ")}.` : "Check its indentation.";
  if (path !== undefined) throw invalidOption("config", path, `It ${problem}. ${others}`);
  if (configName !== undefined) throw invalidOption("configName", configName, `Dask's configuration ${problem}.`);
  notify(`Dask's configuration (${usualPlaces().join(", ")}) ${problem}, so the defaults apply.`);
  return { system, options: {}, places: new Map() };
}

/** Makes something from a configuration and overrides. An error about an option says where that was written. */
export function withConfig<Result>(config: SiteConfig, overrides: object, create: (options: object) => Result): Result {
  const given = definedOptions(overrides);
  try {
    return create(overlayOptions(ALL_OPTIONS, config.options, given));
  } catch (error) {
    if (!(error instanceof BatchpoolError)) throw error;
    // The error may be about a part of an option, such as `jobExtraDirectives.0`.
    const option = String(error.option).replace(/\..*/, "");
    const place = option in given ? undefined : config.places.get(option);
    if (place) error.message = `${place}: ${error.message}`;
    throw error;
  }
}

function soleSystem(path: string | undefined, sectionNames: string[]): string {
  const systems = sectionNames.filter((name) => BUILT_IN_SYSTEMS.get(name)?.dask.section === name);
  const [first, second] = systems;
  if (first === undefined || systems.includes(DEFAULT_SYSTEM)) return DEFAULT_SYSTEM;
  if (second === undefined) return first;
  throw invalidOption("config", path, `It has settings for ${systems.join(" and ")}. Choose one with \`system\`.`);
}

/** Dask's own file is full of nulls and empty lists, which set nothing. */
function isSet({ value }: ConfigEntry): boolean {
  return typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== "";
}

function translate(section: ConfigSection, description: BuiltInSystem): Omit<SiteConfig, "system"> {
  const keys = daskKeys(description);
  const options: SiteConfig["options"] = {};
  const places: SiteConfig["places"] = new Map();
  for (const [key, { option, read }] of keys) {
    const entry = section.get(key);
    if (!entry || !isSet(entry)) continue;
    try {
      const value = read(entry.value, description);
      if (value !== undefined) options[option] = value;
      places.set(option, entry.place);
    } catch (error) {
      throw badConfig(entry.place, `Invalid \`${key}\`: ${show(entry.value)}. ${messageOf(error)}`, error);
    }
  }
  const remarks = [...remarkOnUnusedKeys(section, [...keys.keys()]), ...remarkOnValues(section, description, options)];
  if (remarks.length > 0) notify(`In dask's configuration: ${remarks.join(" ")}`);
  return { options, places };
}

/**
 * What each key sets. Other systems' keys are read too, so that the cluster refuses them by name. Where a key can set
 * two options, as `project` can, the system's own option takes it.
 */
function daskKeys(description: BuiltInSystem): Map<string, { option: string; read: DaskReader }> {
  const table = optionsOfSystem(description);
  const otherSystemsRows = Object.entries<OptionRow>(ALL_OPTIONS).filter(([option]) => !(option in table));
  const keys = new Map<string, { option: string; read: DaskReader }>();
  for (const [option, { dask = {} }] of [...otherSystemsRows, ...Object.entries<OptionRow>(table)]) {
    for (const [key, read] of Object.entries(dask)) keys.set(key, { option, read });
  }
  return keys;
}

function remarkOnUnusedKeys(section: ConfigSection, known: string[]): string[] {
  const unused = [...section].filter(([key, entry]) => !known.includes(key) && isSet(entry)).map(([key]) => key);
  const pythonOnly = unused.filter((key) => PYTHON_ONLY.test(key));
  const unknown = unused.filter((key) => !PYTHON_ONLY.test(key));
  const withGuess = (key: string): string => {
    // Guessing is slow, and a file with many or long unknown keys is not one with typing errors.
    const likely = unknown.length <= 20 && key.length <= 40 ? closest(key, known) : undefined;
    return likely ? `${key} (did you mean ${likely}?)` : key;
  };
  const remarks = [];
  if (pythonOnly.length > 0) {
    remarks.push(`These keys mean something only to Python, and are ignored: ${pythonOnly.join(", ")}.`);
  }
  if (unknown.length > 0) {
    remarks.push(`These keys are unknown, and are ignored: ${unknown.map(withGuess).join(", ")}.`);
  }
  return remarks;
}

function remarkOnValues(section: ConfigSection, { dask }: BuiltInSystem, options: SiteConfig["options"]): string[] {
  const remarks = [];
  const walltime = section.get("walltime")?.value;
  if (typeof walltime === "number" && walltime < SUSPECT_WALLTIME_SECONDS && dask.walltimeUnit === "minutes") {
    remarks.push(`\`walltime: ${walltime}\` is read as seconds; for minutes, write "${walltime}m".`);
  }
  if (options.processes === 1 && Number(options.cores) > 1) {
    remarks.push(
      "With `processes: 1` a job runs one task at a time, since there are no threads; override `processes` for more.",
    );
  }
  return remarks;
}
