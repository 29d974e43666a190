// Holds the request of a real worker's job against the site's limits, since the doctor's own job asks for less.
import type { LimitProblem } from "../../batch/description.js";
import type { OptionRow } from "../../batch/options/row.js";
import { COMMON_OPTIONS } from "../../batch/options/table.js";
import { describeSystem } from "../../batch/registry.js";
import { optionForField } from "../../batch/request.js";
import { createRuntime } from "../../cluster/create-cluster.js";
import { codeOf, messageOf } from "../../common/errors.js";
import { failed, passed, skipped, type DoctorContext, type Finding } from "./finding.js";

export async function checkLimits({ system, options, definition }: DoctorContext): Promise<Finding[]> {
  const description = describeSystem(system);
  if (!description.checkLimits) return [skipped("request", `${description.title}'s limits cannot be looked up.`)];
  const script = createRuntime(system, options).defaultPool.jobScript();
  try {
    const { target, queues, problems } = await description.checkLimits(script, definition.settings.submitArgs ?? []);
    if (problems.length > 0) return problems.map((problem) => explain(problem, options, queues));
    return [passed("request", `It is within the limits of ${target}.`)];
  } catch (error) {
    if (codeOf(error) !== "COMMAND_FAILED") throw error;
    return [skipped("request", `The site's limits cannot be looked up: ${messageOf(error)}`)];
  }
}

function explain({ cause, message, fits }: LimitProblem, options: object, queues: string[]): Finding {
  if (cause === "directive") return failed("request", message, "jobExtraDirectives", "must change.");
  if (cause === "queue") {
    return failed("request", message, "queue", `must be one of: ${(fits.length > 0 ? fits : queues).join(", ")}.`);
  }
  const otherwise = fits.length > 0 ? `, or --queue one of: ${fits.join(", ")}` : "";
  return failed("request", message, optionBehind(cause, options), `must be lower${otherwise}.`);
}

/** The option that decides a field of the request, such as `jobCpu` and not `cores` if both are given. */
function optionBehind(field: string, options: object): string {
  const rows = Object.entries<OptionRow>(COMMON_OPTIONS);
  const [given] = rows.findLast(([option, row]) => row.requestField === field && option in options) ?? [];
  return given ?? optionForField(field);
}
