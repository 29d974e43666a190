// A run whose tasks go to a shared scheduler. It has a record of its own, so that it can be listed, waited for and
// cancelled apart from the scheduler's other clients. The lines of its tasks are in the scheduler's record.
import { dirname } from "node:path";
import { RemoteChannel } from "../../client/remote-channel.js";
import { currentRunnerContext } from "../../client/session.js";
import { BatchpoolError } from "../../common/errors.js";
import { notify } from "../../common/notify.js";
import { absolutePath } from "../../common/paths.js";
import { Waiters } from "../../common/waiters.js";
import { runCancelledError, runEndFor, RunWriter } from "../../monitor/record/run-writer.js";
import { OPEN_CHANNEL, type Channel, type ChannelListener, type ChannelSource } from "../../protocol/channel.js";
import { prepareDirectory, removeSecrets } from "../../protocol/connection-file.js";
import type { ToClient } from "../../protocol/messages.js";
import { NO_TASKS, type TaskProgress } from "../../protocol/task-totals.js";

/** How long closing waits for the scheduler's last count of the tasks. */
const LAST_COUNT_MS = 10_000;

export interface ConnectedRunOptions {
  connectionFile: string;
  /** The run's own subdirectory, as `newSubdirectory` names one. */
  directory: string;
  name?: string;
}

/** Give it to one `new Client()`, and close this in place of that client. */
export class ConnectedRun implements ChannelSource {
  readonly directory: string;
  readonly #channel: RemoteChannel;
  readonly #writer: RunWriter;
  readonly #waiters = new Waiters();
  #client?: ChannelListener;
  #progress: TaskProgress = { tasks: NO_TASKS, workers: 0, runners: 0 };
  #unansweredQuestions = 0;
  #closing?: Promise<void>;
  #closedBy?: Error;

  static async open(options: ConnectedRunOptions): Promise<ConnectedRun> {
    const channel = await RemoteChannel.open(absolutePath(options.connectionFile), currentRunnerContext());
    try {
      return new ConnectedRun(channel, options);
    } catch (error) {
      channel.close();
      throw error;
    }
  }

  private constructor(channel: RemoteChannel, { connectionFile, directory, name }: ConnectedRunOptions) {
    this.directory = directory;
    this.#channel = channel;
    const tasksIn = { directory: dirname(absolutePath(connectionFile)), client: channel.clientNumber };
    this.#writer = new RunWriter(
      { name, title: "Client of a shared scheduler", tasksIn },
      {
        progress: () => this.#progress,
        tellOfTasks: () => this.#askForProgress(),
        readValue: () => [],
        onCancelRequest: () => this.#cancel(),
      },
    );
    prepareDirectory(directory);
    // Its values are in the scheduler's directory.
    removeSecrets(directory);
    this.#writer.open(directory);
    const isWaiting = (): boolean => this.#unansweredQuestions > 0 || (this.#client?.isWaiting ?? false);
    channel.start({
      context: currentRunnerContext(),
      get isWaiting() {
        return isWaiting();
      },
      onMessage: (message) => this.#onMessage(message),
      onClose: (cause) => this.#end(cause),
    });
  }

  [OPEN_CHANNEL](): Channel {
    if (this.#closedBy) throw this.#closedBy;
    const channel = this.#channel;
    return {
      store: channel.store,
      origin: channel.origin,
      start: (listener) => {
        this.#client = listener;
      },
      send: (messages) => channel.send(messages),
      close: () => void this.close(),
    };
  }

  /** Unfinished tasks are cancelled, and reject with `cause`. */
  close(cause: Error = new BatchpoolError("CLOSED", "The client was closed.")): Promise<void> {
    this.#closing ??= this.#close(cause);
    return this.#closing;
  }

  async #close(cause: Error): Promise<void> {
    // The question must come behind what the client has in its outbox.
    await new Promise(setImmediate);
    this.#askForProgress();
    await this.#waiters.atMost(LAST_COUNT_MS, () => this.#unansweredQuestions === 0);
    this.#end(cause);
  }

  #cancel(): void {
    if (this.#closing) return;
    const cause = runCancelledError();
    notify(cause.message);
    void this.close(cause);
  }

  #askForProgress(): void {
    if (this.#closedBy) return;
    this.#unansweredQuestions++;
    this.#channel.send([{ type: "askForProgress" }]);
  }

  #onMessage(message: ToClient): void {
    if (message.type === "closed")
      this.#end(new BatchpoolError("CONNECTION_FAILED", "The shared scheduler has ended."));
    if (message.type !== "progress") return this.#client?.onMessage(message);
    this.#progress = message.progress;
    this.#unansweredQuestions = Math.max(0, this.#unansweredQuestions - 1);
    this.#waiters.review();
  }

  #end(cause: Error): void {
    if (this.#closedBy) return;
    this.#closedBy = cause;
    this.#unansweredQuestions = 0;
    this.#waiters.review();
    this.#channel.close();
    this.#writer.close(runEndFor(cause));
    this.#client?.onClose(cause);
  }
}
