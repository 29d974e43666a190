import { BatchpoolError, codeOf } from "../common/errors.js";
import { runBatchCommand } from "../host/batch-command.js";
import { SBATCH_FAILURES, slurmEnvironment } from "./commands.js";
import { livePartitions, problemsOf } from "./check.js";
import { parseJobScript } from "./parse.js";

/**
 * Rejects if one of these scripts surely cannot run, so that none of them is submitted. A site's filter or a QOS can
 * lift a partition's limits, so wherever there is doubt the verdict is left to the submission.
 */
export async function preflight(jobs: readonly { name: string; script: string }[]): Promise<void> {
  const requests = jobs.map(({ script }) => parseJobScript(script).request);
  const partitions = await livePartitions(requests).catch((error: unknown) => {
    if (codeOf(error) === "COMMAND_FAILED") return []; // sbatch will say so, or ride out the outage
    throw error;
  });
  for (const [index, { name, script }] of jobs.entries()) {
    const request = requests[index]!;
    const [problem] = problemsOf(request, partitions);
    if (!problem || partitions.length === 0) continue;
    const message = `Job ${JSON.stringify(name)}: ${problem.message} Nothing was submitted.`;
    const details = { job: name, problem };
    const { failure = "" } = await runBatchCommand(["sbatch", "--test-only"], {
      input: script,
      env: slurmEnvironment(),
    });
    if (failure && !SBATCH_FAILURES.limited.test(failure) && !SBATCH_FAILURES.uncertain.test(failure)) {
      throw new BatchpoolError("SUBMIT_FAILED", `${message}\n${failure}`, { details });
    }
    const mayBeRouted = problem.kind === "partition" || (!request.partitions && problem.fits.length > 0);
    if (!failure && !mayBeRouted && !request.qos) throw new BatchpoolError("UNSATISFIABLE", message, { details });
  }
}
