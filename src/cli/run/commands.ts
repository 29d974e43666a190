import { setImmediate as nextTurn } from "node:timers/promises";
import type { StreamedCommand } from "../../client/command-map.js";
import type { RunFlags } from "./flags.js";
import type { RunLine } from "./forms/run-line.js";
import { CommandTemplate, type RunItem } from "./forms/template.js";

/** Items that need no process would otherwise keep the event loop from signals, heartbeats and the run's record. */
const ITEMS_PER_TURN = 256;

export interface RunCommand extends StreamedCommand {
  item: RunItem;
  /** Present with `--tag`. */
  tag?: string;
}

export interface CommandReader {
  /** If this gives a promise, the next item is not made before that has resolved. */
  whenReady(): Promise<void> | undefined;
  onEnd?(): void;
}

/** The command of each of the line's items, made as it is asked for. */
export async function* commandsOfLine(
  line: RunLine,
  flags: RunFlags,
  reader: CommandReader,
): AsyncGenerator<RunCommand> {
  const template = new CommandTemplate(line.template);
  const { inputs = [], outputs = [] } = flags;
  let count = 0;
  for await (const item of line.items) {
    yield {
      item,
      line: template.commandFor(item),
      text: template.textOf(item),
      tag: flags.tag ? template.tagOf(item) : undefined,
      inputs: inputs.map((path) => template.fill(path, item)),
      outputs: outputs.map((path) => template.fill(path, item)),
      replicate: item.replicate,
    };
    count++;
    if (count % ITEMS_PER_TURN === 0) await nextTurn();
    await reader.whenReady();
  }
  reader.onEnd?.();
}
