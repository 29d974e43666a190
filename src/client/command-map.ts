// What the parts of a map need to know of a stream of commands (command-stream.ts).
import type { CommandItem, CommandOptions } from "../protocol/command.js";
import type { CheckpointKeys } from "./checkpoint/map-checkpoint.js";

export interface StreamedCommand {
  /** The program and its arguments. */
  line: string[];
  /** The item that it is for, as the run's record and messages show it. */
  text: string;
  /** These count only in a stream that `usesCache`. */
  inputs: string[];
  outputs: string[];
  /** As in `StepPlan`. */
  replicate?: number;
}

/** What a `MapSubmission` is given in place of a function. */
export interface CommandMap {
  name: string;
  key: string;
  payload: null;
  commandOptions: CommandOptions;
  checkpointKeys?: CheckpointKeys;
  /** What is sent for one of the stream's items. */
  taskOf(command: StreamedCommand): CommandItem;
}
