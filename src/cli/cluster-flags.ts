// The flags of the commands that make a cluster or submit a master job, derived from the option table.
import { InvalidArgumentError, type Command } from "commander";
import type { OptionFlag, OptionTable } from "../batch/options/row.js";
import { COMMON_OPTIONS } from "../batch/options/table.js";
import { ALL_OPTIONS, BUILT_IN_SYSTEMS, SYSTEM_NAMES } from "../batch/registry.js";
import type { ClusterRuntime } from "../cluster/runtime.js";

/** What commander has parsed: a value for each flag that was given, by the flag's name in camel case. */
export type Flags = Record<string, unknown>;

/** A flag for each option, by the option's name. */
export type FlagTable = Record<string, OptionFlag>;

/** These choose the cluster, and are not among its options. */
export const SYSTEM_FLAGS: FlagTable = {
  system: { kind: "text", value: "name", help: `${SYSTEM_NAMES.join(", ")}, allocation or local` },
  config: {
    kind: "text",
    value: "path",
    help: "dask-jobqueue's YAML file, or a directory of them; other flags override it",
  },
};

const CLUSTER_FLAGS: FlagTable = { ...SYSTEM_FLAGS, ...flagsOf(ALL_OPTIONS) };

export function addClusterFlags(command: Command): Command {
  return addFlags(command, CLUSTER_FLAGS);
}

/** The cluster flags that were given, as options, with `system` among them. A command's own flags are left out. */
export function clusterOptions(flags: Flags): Flags {
  return optionsFromFlags(flags, CLUSTER_FLAGS);
}

/** Makes a cluster from what `clusterOptions` gives, and starts nothing. */
export async function runtimeFrom({ system, ...options }: Flags, ownDirectory?: string): Promise<ClusterRuntime> {
  const { createRuntime } = await import("../cluster/create-cluster.js");
  return createRuntime(system as string | undefined, options, ownDirectory);
}

export function flagFor(option: string): string {
  return spellFlag(CLUSTER_FLAGS[option]?.name ?? option);
}

export function flagsOf(table: OptionTable): FlagTable {
  return Object.fromEntries(Object.entries(table).flatMap(([option, { flag }]) => (flag ? [[option, flag]] : [])));
}

export function addFlags(command: Command, table: FlagTable): Command {
  for (const [option, flag] of Object.entries(table)) {
    const name = spellFlag(flag.name ?? option);
    const usage = flag.kind === "switch" ? name : `${name} <${flag.value ?? flag.kind}>`;
    const help = helpFor(option, flag);
    if (flag.kind === "count") command.option(usage, help, readCount);
    else if (flag.kind === "list") command.option(usage, `${help}; may be repeated`, addToList);
    else if (flag.kind === "counters") command.option(usage, `${help}; may be repeated`, addCounter);
    else command.option(usage, help);
  }
  return command;
}

/** The flags of this table that were given, as options. */
export function optionsFromFlags(flags: Flags, table: FlagTable): Flags {
  const options: Flags = {};
  for (const [option, { name = option }] of Object.entries(table)) {
    if (name in flags) options[option] = flags[name];
  }
  return options;
}

export function readCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Use a whole number.");
}

export function addToList(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

function addCounter(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const [, name, count] = /^(.+)=(\d+)$/.exec(text) ?? [];
  if (name && count) return { ...earlier, [name]: readCount(count) };
  throw new InvalidArgumentError("Write NAME=COUNT, such as licence=2.");
}

export function spellFlag(camelCaseName: string): string {
  return `--${camelCaseName.replaceAll(/[A-Z]/g, "-$&").toLowerCase()}`;
}

/** The help of an option that only some systems have starts with their names. */
function helpFor(option: string, { help }: OptionFlag): string {
  if (option in COMMON_OPTIONS) return help;
  const titles = [...BUILT_IN_SYSTEMS.values()].filter(({ options }) => options?.[option]).map(({ title }) => title);
  return titles.length > 0 ? `${titles.join(", ")}: ${help}` : help;
}
