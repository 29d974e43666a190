// Turns the jobqueue.yaml that a site publishes for dask-jobqueue into a cluster's options.
import { overlayOptions } from "../../batch/options/row.js";
import { ALL_OPTIONS, BUILT_IN_SYSTEMS, DEFAULT_SYSTEM, describeSystem } from "../../batch/registry.js";
import { BatchpoolError, invalidOption } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { definedOptions } from "../../common/options.js";
import { readSections, usualPlaces } from "./files.js";
import { isSet, translate, type TranslatedSection } from "./translate.js";

export interface ConfigOverrides {
  /** The section of `jobqueue` to read, if not the one named after the batch system. */
  configName?: string;
}

export interface SiteConfig extends TranslatedSection {
  system: string;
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
  return withConfig(readConfig(path ?? undefined, system, configName, overrides), overrides, create);
}

/**
 * With no `wanted` system, the file must settle it: it has one system's section, or the default system's. The keys
 * that `overrides` replace are not read, so that a user can get round a value in a file that is the site's.
 */
export function readConfig(
  path: string | undefined,
  wanted?: string,
  configName?: string,
  overrides: object = {},
): SiteConfig {
  const sections = new Map([...readSections(path)].filter(([, section]) => [...section.values()].some(isSet)));
  const system = wanted ?? soleSystem(path, [...sections.keys()]);
  // A local cluster and an allocation have no description. A section of that name is read as the default system's is.
  const description = BUILT_IN_SYSTEMS.get(system);
  const name = configName ?? description?.dask.section ?? system;
  const section = sections.get(name);
  if (section) return { system, ...translate(section, description ?? describeSystem(DEFAULT_SYSTEM), overrides) };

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
