// The tasks of `exec` and of `batchpool run`: each item is a program, its arguments and its options.
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { invalidOption } from "../../common/errors.js";
import type {
  CommandItem,
  CommandOptions,
  CommandResult,
  StreamedCommandResult,
  StreamName,
} from "../../protocol/command.js";
import type { GroupDefinition } from "../../protocol/messages.js";
import { MAX_INLINE_BYTES } from "../../values/limits.js";
import type { ArgumentDecoder, TaskCall } from "../arguments.js";
import { plainCaller } from "../caller.js";
import type { CurrentTask } from "../current-task.js";
import { tellOfOwnMpirun } from "../mpi/own-mpirun.js";
import { SrunMessages } from "../mpi/srun-messages.js";
import { askWorker } from "../pipe.js";
import { TaskLoop } from "../task-loop.js";
import type { WatchedCall } from "../watched-call.js";
import { CommandFiles } from "./command-files.js";
import { spawnWithGrace } from "./command-grace.js";
import { CommandOutputs } from "./command-output.js";
import {
  failedStart,
  type Destination,
  type Program,
  type ProgramEnd,
  type ProgramRequest,
} from "./command-program.js";
import {
  killSignOf,
  resultAfterKill,
  resultOf,
  resultOfStepOutOfMemory,
  timeoutErrorOf,
  type EndedCommand,
} from "./command-result.js";
import { prepareLauncher, startProgram } from "./command-start.js";

/** How long a command that was killed waits to see whether its whole job is ending. */
const END_OF_JOB_MS = 1000;

interface CommandParts {
  watched: WatchedCall;
  outputs: CommandOutputs;
  files: CommandFiles;
  /** Set for an MPI task on Slurm. */
  step: SrunMessages | undefined;
}

export function loadCommands({ kind }: GroupDefinition, decoder: ArgumentDecoder): TaskCall {
  const callWith = plainCaller(decoder);
  const run = kind === "map" ? runStreamedCommand : runCommand;
  const call = (decoded: unknown): unknown => run(decoded as CommandItem);
  return (item) => callWith(item, call, () => new Map());
}

async function runStreamedCommand(item: CommandItem): Promise<StreamedCommandResult> {
  const [, , { encoding }] = item;
  const result = await runCommand(item);
  const bytesIfLong = (text: string): string | Uint8Array =>
    text.length > MAX_INLINE_BYTES ? Buffer.from(text, encoding) : text;
  return { ...result, stdout: bytesIfLong(result.stdout), stderr: bytesIfLong(result.stderr) };
}

async function runCommand([file, args, options]: CommandItem): Promise<CommandResult> {
  // This is called only from within a task.
  const watched = TaskLoop.present!.watch()!;
  const { group, batch, position, abort } = watched.place;
  const task = watched.task.view;
  const { reject = true } = options;
  const words = [file, ...args.map(asWord)];

  const outputs = new CommandOutputs(options, position);
  const files = new CommandFiles(options);
  const step = batch.placement?.step && new SrunMessages(batch.placement.step.jobId);
  let end: ProgramEnd;
  try {
    end = await runProgram(words, options, { watched, outputs, files, step });
  } finally {
    await files.close();
  }
  const printed = outputs.finish();
  const overflow = outputs.overflowed && { stream: outputs.overflowed, limit: outputs.limit };
  const ended: EndedCommand = { words, overflow, ...end, ...printed };

  if (step?.outOfMemoryOn !== undefined && !abort.isForTimeout) {
    // Claiming the kill clears the worker's other tasks. It is not passed on: with a whole worker, the step would be no larger.
    await askWorker({ type: "askAboutKill", sign: "killed" });
    const limitBytes = batch.placement!.memoryBytesPerNode;
    return resultOfStepOutOfMemory(ended, reject, task, { host: step.outOfMemoryOn, limitBytes });
  }
  const kill = abort.isForTimeout ? undefined : await watched.findMemoryKill(killSignOf(ended));
  // At the end of a job all its processes get a signal. The runner's must come before this counts as a failure.
  const wasSignalled = overflow === undefined && (ended.signal === "SIGTERM" || ended.signal === "SIGKILL");
  if (wasSignalled && kill === undefined && !abort.spoilsOutcome) await sleep(END_OF_JOB_MS);
  if (step?.wasCancelled && !abort.spoilsOutcome) {
    const { followEndOfJob } = await import("../mpi/job-end.js");
    await followEndOfJob(step.jobId);
  }
  if (abort.isForTimeout) {
    watched.timeoutError = timeoutErrorOf(ended, task.name, batch.timeoutMs!);
    throw watched.timeoutError;
  }
  if (kill !== undefined) return resultAfterKill(ended, reject, task, kill);
  return resultOf(ended, reject, task.name === group.name ? undefined : task.name);
}

async function runProgram(
  [file, ...args]: string[],
  options: CommandOptions,
  { watched, outputs, files, step }: CommandParts,
): Promise<ProgramEnd> {
  const destinationOf = (stream: StreamName): Destination | Promise<Destination> => {
    const wanted = options[stream] ?? "pipe";
    if (typeof wanted === "object") return files.openOutput(wanted);
    if (outputs.needsPipe(stream)) return "pipe";
    if (wanted === "inherit") TaskLoop.present!.claimOutput(stream);
    return wanted;
  };
  const stdout = await destinationOf("stdout");
  const stderr = await destinationOf("stderr");
  let stdin: ProgramRequest["stdin"];
  try {
    stdin = await files.openInput();
  } catch (error) {
    return failedStart(error);
  }

  const task = watched.task.view;
  let request: ProgramRequest = {
    file: file!,
    args,
    cwd: options.cwd === undefined ? undefined : resolve(options.cwd),
    env: { ...variablesOf(task), ...options.env },
    stdin,
    stdout,
    stderr,
    appendsStdout: typeof options.stdout === "object" && options.stdout.append,
    onOutput(stream, data) {
      const hadOverflowed = outputs.overflowed !== undefined;
      outputs.receive(stream, data);
      if (!hadOverflowed && outputs.overflowed !== undefined) program.kill();
    },
  };
  const { group, batch, abort } = watched.place;
  if (batch.placement !== undefined) {
    try {
      const { requestForRanks } = await import("../mpi/launch.js");
      request = await requestForRanks(request, batch.placement, task.gpus > 0);
    } catch (error) {
      return failedStart(error, request.cwd);
    }
  }
  if (batch.placement === undefined) tellOfOwnMpirun(file!);
  if (step !== undefined) request = step.listenTo(request);
  const hasGrace = group.settings.graceMs !== undefined;
  if (!hasGrace) await prepareLauncher(batch);
  // The timeout has come while the files were opened, and the worker is about to kill this runner.
  if (abort.isForTimeout) return {};
  const program: Program = hasGrace
    ? spawnWithGrace(request, task.signal, { placement: batch.placement, step })
    : startProgram(request);
  watched.killCommand = () => program.kill();
  return step === undefined ? program.ended : step.correct(await program.ended);
}

/** What is unknown is unset, also if the worker has inherited it. */
function variablesOf(task: CurrentTask): Record<string, string | undefined> {
  return {
    BATCHPOOL_TASK_NAME: task.name,
    BATCHPOOL_TASK_ATTEMPT: String(task.attempt),
    BATCHPOOL_TASK_HOST: task.host,
    BATCHPOOL_TASK_JOB_ID: task.jobId,
    BATCHPOOL_TASK_CORES: String(task.cores),
    BATCHPOOL_TASK_MEMORY_BYTES: String(task.memoryBytes),
    BATCHPOOL_TASK_GPUS: String(task.gpus),
    BATCHPOOL_TASK_ENDS_AT: task.endsAt < Infinity ? String(task.endsAt) : undefined,
  };
}

/** The arguments are checked here and not in the driver, because some may be the values of futures. */
function asWord(argument: unknown, at: number): string {
  if (["string", "number", "bigint", "boolean"].includes(typeof argument)) return String(argument);
  throw invalidOption(`args[${at}]`, argument, "Each argument of a command is a string or a number.");
}
