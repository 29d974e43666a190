// The ways to ask qselect and qstat, with what each costs in connections, and which of them this installation has.
import { groupBy } from "../../../common/group.js";
import { userName, type BatchCommandResult } from "../../../host/batch-command.js";
import { isEmptyAnswer, readAnswer } from "../../answer.js";
import { inChunks } from "../../command-line-system.js";
import type { JobStatus } from "../../system.js";
import { connections } from "./allowance.js";
import { JOB_ID, serverOf } from "./ids.js";
import type { PbsName } from "./outcomes.js";
import { readQstat } from "./qstat.js";

export const DEFAULT_SERVER = "";

const NOT_THERE = /Unknown Job Id|Job has finished/;
const NO_HISTORY = /not configured to maintain job history/;
const USAGE_STATUS = 2;
/** Where each id costs a connection, a command gets few, so that it does not keep a cancellation waiting. */
const SINGLE_IDS_PER_COMMAND = 10;

export class StatusCommands {
  /** The servers to which jobs were sent. While there is none, the default one is asked. */
  readonly servers: Set<string>;
  readonly #name: PbsName;
  readonly #run: (words: string[]) => Promise<BatchCommandResult>;
  /** Whether qstat has `-E`, which PBS Pro 14 lacks. To Torque, `-E` and `-x` mean something else. */
  #canGroup: boolean;
  #keepsHistory: boolean;

  constructor(name: PbsName, servers: Iterable<string>, run: (words: string[]) => Promise<BatchCommandResult>) {
    this.servers = new Set(servers);
    this.#name = name;
    this.#run = run;
    this.#canGroup = name === "pbs";
    this.#keepsHistory = name === "pbs";
  }

  get canGroup(): boolean {
    return this.#canGroup;
  }

  /** The user's jobs and arrays, or those in one of the `states`, at one connection for each server. */
  async list(states?: string): Promise<Set<string>> {
    const ids = [];
    for (const server of this.servers.size > 0 ? this.servers : [DEFAULT_SERVER]) {
      const words = ["qselect", "-u", userName()];
      if (server !== DEFAULT_SERVER) words.push("-q", `@${server}`);
      if (states) words.push("-s", states);
      connections.spend(1);
      ids.push(readAnswer({ words }, await this.#run(words), readQselect));
    }
    return new Set(ids.flat());
  }

  /** Describes jobs at one connection for each server. Gives none if qstat cannot do that, nor any that has moved. */
  async describeTogether(ids: readonly string[], { withHistory = false } = {}): Promise<JobStatus[]> {
    const rows = [];
    for (const chunk of [...groupBy(ids, serverOf).values()].flatMap((ofServer) => inChunks(ofServer))) {
      if (!this.#canGroup || (withHistory && !this.#keepsHistory)) break;
      connections.spend(1);
      // A site that runs Torque may have left `variant` out. Torque's -E takes the next word, so that must not be an id.
      rows.push(await this.#qstat(["-f", "-E", "-t", ...(withHistory ? ["-x"] : []), ...chunk]));
    }
    return rows.flat();
  }

  /** Describes jobs at a connection for each, and waits until those are allowed. qstat follows a job that has moved. */
  async describeSingly(ids: readonly string[], { withHistory = false } = {}): Promise<JobStatus[]> {
    const rows = [];
    for (const chunk of inChunks(ids, SINGLE_IDS_PER_COMMAND)) {
      if (withHistory && !this.#keepsHistory) break;
      await connections.take(chunk.length);
      const described = await this.#qstat(["-f", "-t", ...(withHistory ? ["-x"] : []), ...chunk]);
      // For a job that it does not find, qstat connects again, to ask where the job has gone.
      connections.spend(Math.max(0, chunk.length - described.length));
      rows.push(described);
    }
    return rows.flat();
  }

  async #qstat(args: string[]): Promise<JobStatus[]> {
    const words = ["qstat", ...args];
    const result = withComplaintsOnStderr(await this.#run(words));
    const isUsageError = result.exitCode === USAGE_STATUS || /(invalid|illegal) option/.test(result.stderr);
    if (args.includes("-E") && isUsageError) {
      this.#canGroup = false;
      return [];
    }
    const isTorquesXml = /^<(\?xml|Data)/.test(result.stdout);
    if (args.includes("-x") && (NO_HISTORY.test(result.stderr) || isTorquesXml)) {
      this.#keepsHistory = false;
      return [];
    }
    return readAnswer({ words, harmless: NOT_THERE }, result, (stdout, stderr) => {
      const hasFoundNone = !stdout.includes("Job Id:") && (NOT_THERE.test(stderr) || isEmptyAnswer(stdout, stderr));
      return hasFoundNone ? [] : readQstat(this.#name, stdout);
    });
  }
}

/** A site's banner may stand among the ids. Text without any id cannot be told from an error. */
export function readQselect(stdout: string, stderr: string): string[] | undefined {
  const lines = stdout.split("\n").map((line) => line.trim());
  const ids = lines.filter((line) => JOB_ID.test(line));
  return ids.length > 0 || isEmptyAnswer(stdout, stderr) ? ids : undefined;
}

/** qstat-cache, which some sites install as qstat, prints its complaints among the records. */
function withComplaintsOnStderr(result: BatchCommandResult): BatchCommandResult {
  const complaint = /^qstat: .*$/gm;
  const complaints = result.stdout.match(complaint) ?? [];
  return { ...result, stdout: result.stdout.replace(complaint, ""), stderr: [result.stderr, ...complaints].join("\n") };
}
