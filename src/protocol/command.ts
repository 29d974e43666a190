/** How `client.exec` runs a program. */
export interface CommandOptions {
  cwd?: string;
  /** Added to the runner's environment. */
  env?: Record<string, string | undefined>;
  input?: string | Uint8Array;
  inputFile?: string;
  /** With `false`, a command that fails gives its result instead of a `COMMAND_FAILED`. */
  reject?: boolean;
  /** The most characters kept of each output. A command that prints more is stopped, and fails. Default: 100 million. */
  maxBuffer?: number;
  stripFinalNewline?: boolean;
  /** How output becomes text. With `"latin1"` or `"base64"`, any bytes can be had back. Default: `"utf8"`. */
  encoding?: "utf8" | "latin1" | "base64";
  stdout?: CommandOutput;
  stderr?: CommandOutput;
}

export type StreamName = "stdout" | "stderr";

/** One task of `exec`, or of a stream of commands. Only the latter has the text of its item, for the run's record. */
export type CommandItem = [file: string, args: unknown[], options: CommandOptions, itemText?: string];

/** `"inherit"` is the job's log. */
export type CommandOutput = "pipe" | "ignore" | "inherit" | { file: string; append?: boolean };

export interface CommandResult {
  /** Absent if the program could not start, or was ended by a signal. */
  exitCode?: number;
  signal?: string;
  /** Empty if it went elsewhere. */
  stdout: string;
  stderr: string;
  /** Set if it, or a program that it started, was killed for want of memory, and no job has more. */
  outOfMemory?: true;
}

/** In a stream of commands, a long output comes as its bytes. Unlike a string, those are not copied on their way. */
export interface StreamedCommandResult
  extends Omit<CommandResult, StreamName>, Record<StreamName, string | Uint8Array> {}

/** The properties of a command's `COMMAND_FAILED` error. Its `TIMEOUT` has `stdout` and `stderr` too. */
export interface CommandFailure extends CommandResult {
  /** Set if the command was stopped for printing more than `maxBuffer`. */
  isMaxBuffer?: true;
  /** Why the program could not start, such as `ENOENT`. */
  startErrorCode?: string;
  /** Why it could not start, where no code says so, as with the ranks of an MPI task. */
  startErrorMessage?: string;
}
