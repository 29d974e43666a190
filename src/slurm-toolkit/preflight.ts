import { BatchpoolError, codeOf } from "../common/errors.js";
import { livePartitions, problemsOf } from "./check.js";
import { parseJobScript } from "./parse.js";
import { askSbatch } from "./test-only.js";

/**
 * Rejects if one of these scripts surely cannot run, so that none of them is submitted. A site's filter or a QOS can
 * lift a partition's limits, so a job that only may be unable to run is left for the real submission to decide.
 */
export async function preflight(jobs: readonly { name: string; script: string }[]): Promise<void> {
  const parsed = jobs.map(({ name, script }) => ({ name, script, request: parseJobScript(script).request }));
  const partitions = await livePartitions(parsed.map(({ request }) => request)).catch((error: unknown) => {
    // If Slurm does not answer, the submission will report that, or wait until it does.
    if (codeOf(error) === "COMMAND_FAILED") return [];
    throw error;
  });
  if (partitions.length === 0) return;

  for (const { name, script, request } of parsed) {
    const [problem] = problemsOf(request, partitions);
    if (!problem) continue;
    const message = `Job ${JSON.stringify(name)}: ${problem.message} Nothing was submitted.`;
    const details = { job: name, problem };
    const { result, failure } = await askSbatch(script);
    if (result === "unknown") continue;
    if (result === "refused") throw new BatchpoolError("SUBMIT_FAILED", `${message}\n${failure}`, { details });
    // sbatch accepts some jobs that then wait for ever. But the site may also have moved the job to a partition that
    // fits, or its QOS may lift the limit.
    const mayBeMoved = problem.kind === "partition" || (!request.partitions && problem.fits.length > 0);
    if (!mayBeMoved && !request.qos) throw new BatchpoolError("UNSATISFIABLE", message, { details });
  }
}
