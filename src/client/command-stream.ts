// A stream of commands, which is what `batchpool run` is built on. It is a map that has no function: each of its items
// says which program to run. It goes the way of any other stream (map.ts has an overview), and is no public API.
import { expandHome } from "../common/paths.js";
import type { CommandOptions, StreamedCommandResult } from "../protocol/command.js";
import type { CheckpointKeys } from "./checkpoint/map-checkpoint.js";
import type { CheckpointRequest } from "./checkpoint/checkpoint.js";
import type { CommandMap, StreamedCommand } from "./command-map.js";
import type { LookaheadRule } from "./lookahead.js";
import { mergeMapOptions, type ParsedTaskOptions } from "./options.js";
import type { ClientSession } from "./session.js";
import { ResultStream } from "./stream.js";
import type { SettledItem } from "./types.js";

const MAX_NAME_LENGTH = 200;
/** This is more than the record keeps of an item. */
const MAX_TEXT_LENGTH = 1000;

export interface CommandStreamOptions<Command> {
  /** The program of most of the commands. */
  program: string;
  commandOptions: CommandOptions;
  /** How many commands there are, if that is known. */
  size: number | undefined;
  lookaheadRule: LookaheadRule;
  /** Set it if an outcome may lead to a call of `windDown`, so that no command starts in between. */
  isInLockstep: boolean;
  /** The commands are steps of the client's pipeline, and those that are up to date are skipped. */
  usesCache: boolean;
  checkpoint?: { request: CheckpointRequest; keys: CheckpointKeys<Command> };
}

/** Gives each command with its outcome, as they end. `ResultStream` describes the methods. */
export interface CommandStream<Command> {
  next(): Promise<IteratorResult<SettledItem<Command, StreamedCommandResult>, undefined>>;
  windDown(): void;
  return(): Promise<unknown>;
}

export function streamCommands<Command extends StreamedCommand>(
  session: ClientSession,
  commands: AsyncIterable<Command>,
  taskOptions: ParsedTaskOptions,
  { program, commandOptions, usesCache, checkpoint, ...streamOptions }: CommandStreamOptions<Command>,
): CommandStream<Command> {
  const map: CommandMap = {
    name: nameOfProgram(program),
    key: `exec ${program}`,
    payload: null,
    commandOptions,
    checkpointKeys: checkpoint?.keys,
    taskOf: ({ line: [file = "", ...args], text }) => [
      pathOfProgram(file),
      args,
      commandOptions,
      text.slice(0, MAX_TEXT_LENGTH),
    ],
  };
  const options = mergeMapOptions(taskOptions, {
    name: (command: unknown) => ownNameOf(command as StreamedCommand, map),
    cache: usesCache || undefined,
    checkpoint: checkpoint?.request,
    ordered: false,
  });
  // A command may print much, and the consumer takes each output at once. Reading several together would only add up.
  session.storedValues.readOneAtATime();
  const stream = new ResultStream("streamSettled", session, map, commands, {
    ...options,
    ...streamOptions,
    readsAhead: false,
  });
  return stream as CommandStream<Command>;
}

/** Undefined if the command has the name of its stream. */
function ownNameOf({ line: [file = ""] }: StreamedCommand, map: CommandMap): string | undefined {
  const name = nameOfProgram(file);
  return name === map.name ? undefined : name;
}

/** An item may be the program, so this makes a valid `name` of any text. */
function nameOfProgram(file: string): string {
  return file.slice(0, MAX_NAME_LENGTH).replaceAll("\0", "?").trim() || "''";
}

function pathOfProgram(file: string): string {
  try {
    return expandHome(file);
  } catch {
    // There is no such user. As in a shell, the path is taken as it stands, and only this command fails.
    return file;
  }
}
