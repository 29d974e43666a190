import { readFileSync, statSync } from "node:fs";
import { digest, itemKey } from "../../client/checkpoint/canonical.js";
import { Checkpoint } from "../../client/checkpoint/checkpoint.js";
import type { Fingerprint } from "../../client/checkpoint/fingerprint.js";
import { Client } from "../../client/client.js";
import { codeOf, invalidOption, messageOf } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { joinShell } from "../../common/shell.js";
import type { CommandResult } from "../../protocol/command.js";
import type { RunFlags } from "../run.js";
import { commandFor, readWork } from "./items.js";
import { placeFor } from "./place.js";

/** Latin-1 keeps every byte, whatever a command prints. */
const EXEC_OPTIONS = { stripFinalNewline: false, encoding: "latin1" } as const;
const SCRIPT = /\.(sh|bash|py|r|jl|pl|rb|awk|[cm]?[jt]s)$/i;
/** Errors that are one command's own. Any other ends the run. */
const COMMAND_ERRORS = ["COMMAND_FAILED", "TIMEOUT", "TASK_CRASHED", "TOO_LARGE"];

interface Ending {
  stdout: string;
  stderr: string;
  failure?: string;
}

export async function execute(words: string[], flags: RunFlags): Promise<void> {
  if (flags.reuse && !flags.checkpoint) throw invalidOption("reuse", true, "It goes with --checkpoint.");
  const { cluster, jobsFor, hint } = await placeFor(flags);
  const client = new Client(cluster, { timeout: flags.timeout, retries: flags.retries, gpus: flags.taskGpus });
  const { template, items } = await readWork(words, flags.null ?? false);

  let stop: (error: unknown) => void;
  const stopped = new Promise<never>((_, reject) => (stop = reject));
  const fail = (error: unknown): void => stop(error);
  process.stdout.on("error", fail);
  const request = { path: flags.checkpoint!, reuse: flags.reuse ?? false, reuseHint: "add --reuse" };
  const checkpoint = flags.checkpoint ? Checkpoint.open(request, fingerprintOf(template), fail) : undefined;

  let [unfinished, jobs] = [0, 0];
  const rescale = (): void => {
    if (jobsFor(unfinished) !== jobs && unfinished > 0)
      cluster.scale({ jobs: (jobs = jobsFor(unfinished)) }).catch(fail);
  };
  const run = async (item: string[]): Promise<Ending> => {
    const key = itemKey(item);
    const saved = checkpoint?.take(key);
    if (saved) return JSON.parse(saved.encoded as string) as Ending;
    unfinished++;
    // The number of jobs has to be set before the first command, or a local cluster would choose its own.
    await Promise.resolve();
    rescale();
    const ending = await runCommand(client, commandFor(template, item));
    if (!ending.failure) checkpoint?.record(key, JSON.stringify(ending));
    unfinished--;
    rescale();
    return ending;
  };

  const printer = new Printer(flags.unordered ?? false);
  try {
    const all = items.map(async (item, index) => printer.print(index, await run(item)));
    await Promise.race([Promise.all(all), stopped]);
    checkpoint?.close();
    await Promise.race([stopped, Promise.resolve()]);
  } catch (error) {
    if (hint && codeOf(error) === "SUBMIT_FAILED") (error as Error).message += `\n${hint}`;
    // A reader such as `head` has seen enough.
    if (codeOf(error) !== "EPIPE") throw error;
    process.exitCode = 1;
  } finally {
    checkpoint?.close();
    await cluster.close();
  }

  const failures = printer.failures.sort(([a], [b]) => a - b);
  if (failures.length === 0) return;
  const lines = failures.map(([index, failure]) => `\n  ${joinShell(commandFor(template, items[index]!))}: ${failure}`);
  notify(`${failures.length} of ${items.length} commands failed:${lines.join("")}`);
  process.exitCode = 1;
}

async function runCommand(client: Client, [program, ...args]: string[]): Promise<Ending> {
  try {
    const { stdout, stderr } = await client.exec(program!, args, EXEC_OPTIONS);
    return { stdout, stderr };
  } catch (error) {
    if (!COMMAND_ERRORS.includes(codeOf(error) ?? "")) throw error;
    const { stdout = "", stderr = "" } = error as Partial<CommandResult>;
    return { stdout, stderr, failure: reasonFor(error) };
  }
}

function reasonFor(error: unknown): string {
  const { exitCode, signal } = error as Partial<CommandResult>;
  const summary = messageOf(error).split("\n")[0]!;
  if (codeOf(error) !== "COMMAND_FAILED" || summary.includes("maxBuffer")) return summary;
  if (exitCode) return `exit code ${exitCode}`;
  if (signal) return `ended by ${signal}`;
  return summary.includes("with ENOENT") ? "no such program" : summary;
}

/** The command line, and the contents of the program and the scripts that it names. */
function fingerprintOf(template: string[]): Fingerprint {
  const files = template
    .filter((word, index) => word.length < 256 && (index === 0 ? word.includes("/") : SCRIPT.test(word)))
    .filter((word) => statSync(word, { throwIfNoEntry: false })?.isFile());
  const modules = Object.fromEntries(files.map((file) => [file, digest(readFileSync(file))]));
  return { code: itemKey(template), captured: "", args: "", modules };
}

/** Prints each command's output in one piece. */
class Printer {
  readonly failures: [index: number, failure: string][] = [];
  private readonly waiting = new Map<number, Ending>();
  private next = 0;

  constructor(private readonly isUnordered: boolean) {}

  print(index: number, ending: Ending): void {
    if (ending.failure) this.failures.push([index, ending.failure]);
    this.waiting.set(this.isUnordered ? this.next : index, ending);
    for (let due; (due = this.waiting.get(this.next)); this.waiting.delete(this.next++)) {
      if (due.stdout) process.stdout.write(due.stdout, "latin1");
      if (due.stderr) process.stderr.write(due.stderr, "latin1");
    }
  }
}
