// What a master job takes from the options of the cluster that submits it: where it is queued and how its script
// starts, but never the size of the workers' jobs.
import type { BatchSite } from "../batch/description.js";
import { isPartOf, withoutPrefix } from "../batch/header.js";
import { toJobRequest } from "../batch/options/convert.js";
import type { StuckJobs } from "../batch/options/interfaces.js";
import { overlayOptions, type OptionRow } from "../batch/options/row.js";
import { optionsOfSystem } from "../batch/registry.js";
import type { DirectiveSetting } from "../batch/system.js";
import { definedOptions } from "../common/options.js";
import { MASTER_OPTIONS, type MasterSettings } from "./options.js";

export const DEFAULT_MASTER_WALLTIME_SECONDS = 24 * 3600;

/** A cluster's checked options. The option table says which of them a master job inherits as they are. */
export interface SubmitterSettings {
  jobName?: string;
  stuckJobs?: StuckJobs;
  jobExtraDirectives?: readonly string[];
  jobDirectivesSkip?: readonly string[];
  [option: string]: unknown;
}

/** The master job's own settings, over what it inherits. */
export function withInherited(site: BatchSite, cluster: SubmitterSettings, own: MasterSettings): MasterSettings {
  const table: Record<string, OptionRow> = optionsOfSystem(site.description);
  const inherited: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(definedOptions(cluster))) {
    const rule = table[name]?.masterInherits;
    if (rule) inherited[name] = rule === true ? value : rule(value as string);
  }
  inherited.jobExtraDirectives = inheritedDirectives(site, cluster.jobExtraDirectives ?? [], own);
  const overlay = (): MasterSettings =>
    overlayOptions(MASTER_OPTIONS, inherited, definedOptions(own)) as MasterSettings;
  if (cluster.jobDirectivesSkip) {
    inherited.jobDirectivesSkip = inheritedSkips(site, cluster.jobDirectivesSkip, overlay(), own);
  }
  return overlay();
}

/** The cluster's skips, less those that would drop a directive for one of the master's `own` settings. */
function inheritedSkips(site: BatchSite, lines: readonly string[], all: MasterSettings, own: MasterSettings): string[] {
  const { syntax } = site.system;
  const request = { jobName: "x", ...toJobRequest(all) };
  const ownFields = Object.keys(definedOptions(toJobRequest(own)));
  const withoutOwn = { ...request, ...Object.fromEntries(ownFields.map((field) => [field, undefined])) };
  const otherDirectives = syntax.directives(withoutOwn);
  const ownDirectives = syntax.directives(request).filter((directive) => !otherDirectives.includes(directive));
  const ownSettings = ownDirectives.flatMap((directive) => syntax.parse(directive));
  const isInherited = (skip: string): boolean =>
    !syntax.parse(skip).some(({ option }) => ownSettings.some((setting) => isPartOf(setting, option)));
  return keepParts(site, lines, isInherited);
}

/** The cluster's extra directives, less those that are only for workers or would replace one of the master's own. */
function inheritedDirectives(site: BatchSite, lines: readonly string[], own: MasterSettings): string[] {
  if (lines.length === 0) return [];
  const { description } = site;
  const { syntax } = site.system;
  // A master job always has a name and a walltime. GPUs are left out, since some systems need more to ask for them.
  const request = {
    jobName: "x",
    walltimeSeconds: DEFAULT_MASTER_WALLTIME_SECONDS,
    ...toJobRequest(own),
    gpus: undefined,
  };
  const ownSettings = syntax.directives(request).flatMap((directive) => syntax.parse(directive));
  const isLeftOut = (setting: DirectiveSetting): boolean =>
    ownSettings.some(({ option }) => option === setting.option) || (description.isOnlyForWorkers?.(setting) ?? false);
  const isInherited = (directive: string): boolean => !syntax.parse(directive).some(isLeftOut);
  return keepParts(site, lines, isInherited);
}

/** The lines that are inherited, and the parts that are of the other lines. */
function keepParts(
  { description, system }: BatchSite,
  lines: readonly string[],
  isInherited: (directive: string) => boolean,
): string[] {
  return lines.flatMap((line) => {
    const directive = withoutPrefix(system.syntax, line);
    if (isInherited(directive)) return [directive];
    return description.splitDirective?.(directive).filter(isInherited) ?? [];
  });
}
