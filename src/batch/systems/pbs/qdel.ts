import { notify } from "../../../common/notify.js";
import { formatDuration } from "../../../common/units.js";
import { commandFailed, type BatchCommandResult } from "../../../host/batch-command.js";
import { hasAnswered } from "../../answer.js";
import { connections } from "./allowance.js";
import { serverOf } from "./ids.js";

/** What PBS's commands print when the server does not answer. */
export const OUTAGE =
  /(cannot|couldn't) connect to (server|cluster|host)|Connection (refused|reset|timed out)|End of File|Communication failure/i;

const GONE = /Unknown Job Id|nonexistent job id|Job has finished|invalid for (state of job|finished)/i;
const COMMANDS_AT_ONCE = 4;
/** The user is told of a cancellation that will take longer than this. */
const QUIET_MS = 10_000;

/**
 * Runs one qdel for each id, as fast as the connections are allowed. A list of ids can crash OpenPBS's server, which
 * frees the request before it has read them all, as when one of the jobs has just gone. No look at the queue beforehand
 * can rule that out. A job that cannot be deleted does not spare the others.
 */
export async function deleteOneByOne(
  ids: readonly string[],
  qdel: readonly string[],
  run: (words: string[]) => Promise<BatchCommandResult>,
  onProgress?: () => void,
): Promise<void> {
  const delayMs = connections.delayMs(ids.length);
  if (delayMs > QUIET_MS) {
    const why = "because going faster would block the PBS commands of everyone on this host";
    notify(`Cancelling ${ids.length} jobs takes about ${formatDuration(delayMs)}, ${why}.`);
  }

  let firstError: Error | undefined;
  const silentServers = new Set<string>();
  const deleteJob = async (id: string): Promise<void> => {
    await connections.take(1);
    const words = [...qdel, id];
    const result = await run(words);
    // For a job that it does not find, qdel connects again, to ask where the job has gone.
    if (result.stderr.includes("Unknown Job Id")) connections.spend(1);
    const hasFailed = !hasAnswered(result, GONE);
    if (hasFailed) firstError ??= commandFailed(words, result);
    const isServerSilent = hasFailed && (result.exitCode === undefined || OUTAGE.test(result.stderr));
    if (isServerSilent) silentServers.add(serverOf(id));
    else onProgress?.();
  };

  // All of the loops draw from this one iterator.
  const remaining = ids.values();
  const loop = async (): Promise<void> => {
    for (const id of remaining) {
      if (!silentServers.has(serverOf(id))) await deleteJob(id);
    }
  };
  await Promise.all(Array.from({ length: COMMANDS_AT_ONCE }, loop));
  if (firstError) throw firstError;
}
