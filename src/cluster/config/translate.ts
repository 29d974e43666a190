// Turns one section of dask-jobqueue's YAML into options. The option table says which key sets which option.
import type { BuiltInSystem } from "../../batch/description.js";
import { hasOtherWorkerArguments, type DaskDialect, type DaskReader } from "../../batch/options/dask.js";
import type { OptionTable } from "../../batch/options/row.js";
import { ALL_OPTIONS, optionsOfSystem } from "../../batch/registry.js";
import { messageOf, show } from "../../common/errors.js";
import { groupBy } from "../../common/group.js";
import { notify } from "../../common/notify.js";
import { closest, definedOptions } from "../../common/options.js";
import { badConfig, type ConfigEntry, type ConfigSection } from "./files.js";

const WORKER_ARGUMENTS = ["worker-extra-args", "extra"];
const PYTHON_ONLY =
  /^(python|worker-command|worker-extra-args|extra|nanny|protocol|security|silence-logs|asynchronous|n-workers|lsf-units|use-stdin|scheduler-options\..*)$/;
/** Dask's reader follows YAML 1.1, to which `12:00:00` without quotes is a number in base 60. `01:00:00` is not. */
const BASE_60 = /^[1-9]\d*(:[0-5]?\d)+$/;

export interface TranslatedSection {
  options: Record<string, unknown>;
  /** Where each option was written. */
  places: Map<string, string>;
}

interface KeyEffect {
  key: string;
  option: string;
  read: DaskReader;
}

/** Dask's own file is full of nulls and empty lists, which set nothing. */
export function isSet({ value }: ConfigEntry): boolean {
  return typeof value === "object" ? Object.keys(value ?? {}).length > 0 : value !== "";
}

/** Tells the user, in one notice, of all that is ignored or may surprise. */
export function translate(written: ConfigSection, description: BuiltInSystem, overrides: object): TranslatedSection {
  const { dask, programs } = description;
  const section = effectiveEntries(written, dask);
  const context = { dask, programs, valueOf: (key: string) => section.get(key)?.value };
  const effects = effectsOfKeys(description);
  const overridden = definedOptions(overrides);
  const options: TranslatedSection["options"] = {};
  const places: TranslatedSection["places"] = new Map();
  for (const { key, option, read } of [...effects.values()].flat()) {
    const entry = section.get(key);
    if (!entry || option in overridden) continue;
    try {
      const value = read(entry.value, context);
      if (value === undefined) continue;
      options[option] = value;
      places.set(option, entry.place);
    } catch (error) {
      throw badConfig(entry.place, `Invalid \`${key}\`: ${show(entry.value)}. ${messageOf(error)}`, error);
    }
  }
  const remarks = [...remarkOnUnusedKeys(section, [...effects.keys()]), ...remarkOnValues(section, dask, options)];
  if (remarks.length > 0) notify(`In dask's configuration: ${remarks.join(" ")}`);
  return { options, places };
}

/** The entries that dask acts on. */
function effectiveEntries(written: ConfigSection, dask: DaskDialect): ConfigSection {
  const { accountVariable } = dask;
  const section = new Map([...written].filter(([, entry]) => isSet(entry)));
  if (section.has("worker-extra-args")) section.delete("extra");
  const account = accountVariable && process.env[accountVariable];
  if (account && !section.has("account")) section.set("account", { value: account, place: accountVariable });
  const walltime = section.get("walltime");
  if (walltime) section.set("walltime", withDasksHours(walltime, dask));
  return section;
}

/** To dask, `12:00` without quotes is 720 minutes. Slurm would take the same text for twelve. */
function withDasksHours(walltime: ConfigEntry, dask: DaskDialect): ConfigEntry {
  const minutes = minutesToDask(walltime, dask);
  const hasTwoFields = String(walltime.value).split(":").length === 2;
  return minutes !== undefined && hasTwoFields ? { ...walltime, value: String(minutes) } : walltime;
}

/**
 * What each key sets. Other systems' keys are read too, so that the cluster refuses them by name. Where a key belongs
 * to a common option and to one of the system's own, as `project` can, the system's own takes it.
 */
function effectsOfKeys(description: BuiltInSystem): Map<string, KeyEffect[]> {
  const table = optionsOfSystem(description);
  const otherSystemsRows = Object.entries(ALL_OPTIONS).filter(([option]) => !(option in table));
  const tables: OptionTable[] = [Object.fromEntries(otherSystemsRows), table, description.options ?? {}];
  return new Map(tables.flatMap((each) => [...groupBy(effectsIn(each), ({ key }) => key)]));
}

function effectsIn(table: OptionTable): KeyEffect[] {
  return Object.entries(table).flatMap(([option, { dask = {} }]) =>
    Object.entries(dask).map(([key, read]) => ({ key, option, read })),
  );
}

function remarkOnUnusedKeys(section: ConfigSection, known: string[]): string[] {
  const isUnused = (key: string): boolean =>
    WORKER_ARGUMENTS.includes(key) ? hasOtherWorkerArguments(section.get(key)?.value) : !known.includes(key);
  const unused = [...section.keys()].filter(isUnused);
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

function remarkOnValues(section: ConfigSection, dask: DaskDialect, options: TranslatedSection["options"]): string[] {
  const remarks = [];
  const walltime = section.get("walltime");
  const minutes = walltime && "walltime" in options ? minutesToDask(walltime, dask) : undefined;
  if (minutes !== undefined) {
    const written = String(walltime?.value);
    remarks.push(
      `\`walltime: ${written}\` is read as it is written, but without quotes dask takes it for ${minutes} minutes. ` +
        `Write "${written}" in quotes.`,
    );
  }
  if (options.processes === 1 && Number(options.cores) > 1) {
    remarks.push(
      "With `processes: 1` a job runs one task at a time, since there are no threads; override `processes` for more.",
    );
  }
  if (options.resources && WORKER_ARGUMENTS.some((key) => hasOtherWorkerArguments(section.get(key)?.value ?? ""))) {
    remarks.push("Of the worker's arguments, --resources is read.");
  }
  if (options.resources && !section.has("processes") && Number(options.cores) > 1) {
    remarks.push("--resources counts once for each node. Dask counts it for each process: set `processes` for that.");
  }
  return remarks;
}

/** What dask asks for, if it takes the walltime for a number in base 60 and so for another time than is written. */
function minutesToDask({ value, isUnquoted }: ConfigEntry, dask: DaskDialect): number | undefined {
  if (!isUnquoted || typeof value !== "string" || !BASE_60.test(value)) return undefined;
  const digits = value.split(":").map(Number);
  const endsInMinutes = dask.hasHoursAndMinutes && digits.length === 2;
  if (dask.walltimeUnit === "seconds" || endsInMinutes) return undefined;
  return digits.reduce((total, digit) => total * 60 + digit);
}
