// The doctor's first check: whether the batch system's programs are here, and whether its queue answers.
import { BUILT_IN_SYSTEMS, describeSystem } from "../../batch/registry.js";
import { newTagPrefix } from "../../batch/tags.js";
import { messageOf } from "../../common/errors.js";
import { runBatchCommand } from "../../host/batch-command.js";
import { failed, passed, type DoctorContext, type Finding } from "./finding.js";

export async function checkCommands({ system, definition }: DoctorContext): Promise<Finding[]> {
  const { settings, batchSystem } = definition;
  const { submit, cancel } = describeSystem(system).programs;
  const found: string[] = [];
  for (const [option, usual] of Object.entries({ submitCommand: submit, cancelCommand: cancel })) {
    const usersProgram = settings[option as "submitCommand" | "cancelCommand"]?.[0];
    const program = usersProgram ?? usual;
    if (!(await isInstalled(program))) {
      const message = `There is no ${program} on this host's PATH.`;
      if (usersProgram !== undefined) {
        return [failed("commands", message, option, "must name a program, or be left out.")];
      }
      return [failed("commands", message, "system", await adviseSystem())];
    }
    found.push(program);
  }
  try {
    await batchSystem!.query({ tagPrefixes: [newTagPrefix()] });
  } catch (error) {
    const advice = "can give a slow batch system longer. If it is down, try again later.";
    return [failed("commands", `The queue cannot be read: ${messageOf(error)}`, "commandTimeout", advice)];
  }
  return [passed("commands", `Found ${found.join(" and ")}, and the queue answers.`)];
}

async function adviseSystem(): Promise<string> {
  const found: string[] = [];
  for (const [name, { programs }] of BUILT_IN_SYSTEMS) {
    if (await isInstalled(programs.submit)) found.push(name);
  }
  const here = found.length > 0 ? `This host has the commands of: ${found.join(", ")}.` : 'With none, use "local".';
  return `must be the site's batch system, and this a host that can submit to it. ${here}`;
}

async function isInstalled(program: string): Promise<boolean> {
  const { failure } = await runBatchCommand(["/bin/sh", "-c", 'command -v -- "$0"', program]);
  return failure === undefined;
}
