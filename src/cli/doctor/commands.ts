import { runBatchCommand } from "../../host/batch-command.js";
import type { BatchSystem } from "../../batch/system.js";
import { createBatchSystem, type SystemName } from "../../batch/registry.js";
import { newTagPrefix } from "../../batch/tags.js";
import { messageOf } from "../../common/errors.js";
import { parseDuration } from "../../common/units.js";
import { failed, passed, wordsOf, type Finding, type DoctorContext } from "./finding.js";

/** What submits and what cancels. */
const PROGRAMS: Record<string, [string, string]> = {
  slurm: ["sbatch", "scancel"],
  sge: ["qsub", "qdel"],
  pbs: ["qsub", "qdel"],
  torque: ["qsub", "qdel"],
  moab: ["msub", "canceljob"],
  lsf: ["bsub", "bkill"],
  htcondor: ["condor_submit", "condor_rm"],
};

export async function checkCommands(site: DoctorContext): Promise<Finding[]> {
  const programs = ["submitCommand", "cancelCommand"].map((option, index) => {
    const [own] = wordsOf(site.options[option]);
    return { option, isOwn: own !== undefined, name: own ?? PROGRAMS[site.system]![index]! };
  });
  for (const { option, isOwn, name } of programs) {
    if (await isInstalled(name)) continue;
    const message = `There is no ${name} on this host's PATH.`;
    if (isOwn) return [failed("commands", message, option, "must name a program, or be left out.")];
    return [failed("commands", message, "system", await adviseSystem())];
  }
  try {
    await systemOf(site).query({ tagPrefixes: [newTagPrefix()] });
  } catch (error) {
    const advice = "can give a slow batch system longer. If it is down, try again later.";
    return [failed("commands", `The queue cannot be read: ${messageOf(error)}`, "commandTimeout", advice)];
  }
  return [passed("commands", `Found ${programs.map(({ name }) => name).join(" and ")}, and the queue answers.`)];
}

/** With the system's usual commands. */
export function systemOf({ system, options: { commandTimeout } }: DoctorContext): BatchSystem {
  return createBatchSystem(
    system as SystemName,
    commandTimeout ? { commandTimeoutMs: parseDuration(commandTimeout, "commandTimeout") } : {},
  );
}

async function adviseSystem(): Promise<string> {
  const found: string[] = [];
  for (const [system, [submit]] of Object.entries(PROGRAMS)) if (await isInstalled(submit)) found.push(system);
  const here = found.length > 0 ? `This host has the commands of: ${found.join(", ")}.` : 'With none, use "local".';
  return `must be the site's batch system, and this a host that can submit to it. ${here}`;
}

async function isInstalled(program: string): Promise<boolean> {
  return !(await runBatchCommand(["/bin/sh", "-c", 'command -v -- "$0"', program])).failure;
}
