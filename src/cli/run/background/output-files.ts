// The files that take a detached run's stdout and stderr, as their writer and their readers on other hosts see them.
import { closeSync, existsSync, openSync, promises, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../common/errors.js";
import { notify, notifyOnce } from "../../../common/notify.js";
import { refreshDirectoryOf } from "../../../host/files.js";
import { isRunning } from "../../../host/process-identity.js";
import type { RunRecord } from "../../../monitor/record/run-record.js";
import { OWNER_ONLY } from "../stored/stored-line.js";

/** In the record's directory. */
export const OUTPUT_FILES = { stdout: "stdout.log", stderr: "stderr.log" } as const;
/** Made as the driver exits. It prints its last lines after it has ended the record. */
const END_MARK = "output-ended";

const SHARE_EVERY_MS = 1000;
const LOOK_EVERY_MS = 20;
/** How long a driver on another host may take from the end of its record to its exit. */
const LAST_LINES_MS = 10_000;

/** For the driver. NFS keeps what was written to itself for half a minute, unless a descriptor of the file is closed. */
export function shareOutputFiles(directory: string): void {
  const paths = Object.values(OUTPUT_FILES).map((name) => join(directory, name));
  const warn = (error: unknown): void =>
    notifyOnce("output files", `Other hosts may not see all of this run's output. ${messageOf(error)}`);
  const shareLater = (): void => void setTimeout(() => void share().catch(warn), SHARE_EVERY_MS).unref();
  const share = async (): Promise<void> => {
    for (const path of paths) await (await promises.open(path, "r+")).close();
    shareLater();
  };
  shareLater();
  process.on("exit", () => {
    try {
      for (const path of paths) closeSync(openSync(path, "r+"));
      writeFileSync(join(directory, END_MARK), "", { mode: OWNER_ONLY });
    } catch (error) {
      warn(error);
    }
  });
}

/** False for a run that printed to its own terminal, or that never had a driver. */
export function hasOutputFiles(run: RunRecord): boolean {
  return existsIn(run, OUTPUT_FILES.stdout);
}

/** For a run that has ended: resolves once its output files are whole. */
export async function waitForLastLines(run: RunRecord): Promise<void> {
  if (!run.header.end || !hasOutputFiles(run)) return;
  const deadline = performance.now() + LAST_LINES_MS;
  while (!existsIn(run, END_MARK) && isRunning(run.header.driver) !== false) {
    if (performance.now() > deadline)
      return notify("The run's driver has not signed off. Its output may be incomplete.");
    await sleep(LOOK_EVERY_MS);
  }
}

function existsIn({ directory }: RunRecord, name: string): boolean {
  const path = join(directory, name);
  refreshDirectoryOf(path);
  return existsSync(path);
}
