// Prints what tasks have forwarded, and answers for it at the pace of the reader. See protocol/back-pressure.ts.
import { asNotice } from "../common/notify.js";
import { PacedOutput } from "../common/paced-output.js";
import type { ForwardedOutput, OutputTaken } from "../protocol/messages.js";

type StreamName = ForwardedOutput["stream"];

/** Shared by all clients, and made on first use. */
const outputs: Partial<Record<StreamName, PacedOutput>> = {};

export class OutputForwarder {
  readonly #send: (message: OutputTaken) => void;
  /** For each stream, the bytes that have not been answered, by the worker that they came from. */
  readonly #untaken = { stdout: new Map<number, number>(), stderr: new Map<number, number>() };

  constructor(send: (message: OutputTaken) => void) {
    this.#send = send;
  }

  /** Writes at once, so that the output comes before anything that the script prints about its task's result. */
  print({ worker, stream, data }: ForwardedOutput): void {
    const output = outputFor(stream);
    output.write(data);
    const untaken = this.#untaken[stream];
    if (untaken.size === 0) void output.whenCaughtUp().then(() => this.#answer(untaken));
    untaken.set(worker, (untaken.get(worker) ?? 0) + data.length);
  }

  #answer(untaken: Map<number, number>): void {
    for (const [worker, bytes] of untaken) this.#send({ type: "outputTaken", worker, bytes });
    untaken.clear();
  }
}

function outputFor(stream: StreamName): PacedOutput {
  outputs[stream] ??= new PacedOutput(process[stream], stream === "stdout" ? onStdoutFailed : undefined);
  return outputs[stream];
}

function onStdoutFailed(error: Error): void {
  // After `2>&1`, stderr has lost its reader too.
  outputFor("stderr").write(
    Buffer.from(
      asNotice(`Cannot print the tasks' output (${error.message}). They go on, and their jobs' logs have it.`),
    ),
  );
}
