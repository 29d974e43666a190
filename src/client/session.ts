import { BatchpoolError } from "../common/errors.js";
import { notifyOnce } from "../common/notify.js";
import { workingDirectory } from "../common/paths.js";
import { loaderFlags } from "../functions/loader.js";
import { locateFrames, shippedFramesIn } from "../functions/stack.js";
import type { Channel, ChannelListener } from "../protocol/channel.js";
import type { ClusterStatus, FromClient, RunnerContext, Settled, TaskMessage, ToClient } from "../protocol/messages.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { ValueStore } from "../values/store.js";
import type { Inline, Value } from "../values/types.js";
import { OutputForwarder } from "./forwarded-output.js";
import { notifyOfChangedModule } from "./module-notices.js";
import { Questions } from "./questions.js";
import { ResultUploadCache, type ValueSharer } from "./result-upload-cache.js";
import { StoredValueReader } from "./stored-reader.js";

/** What runners need in order to load modules and run tasks as this process would. */
export function currentRunnerContext(): RunnerContext {
  return { cwd: workingDirectory(), nodeFlags: loaderFlags(), scriptArgs: process.argv.slice(2) };
}

/** Takes the messages for one group of tasks. */
export interface GroupReceiver {
  onSettled(message: Settled): void;
  /** Must lead to a call of `takeMessage`. */
  onTaskMessage(message: TaskMessage): void;
  /** From here on, outcomes may come from a version of this module that is newer than the group. */
  onEditedModule(file: string): void;
  /** The session has closed. */
  abort(cause: Error): void;
}

/** One client's conversation with the scheduler. The clients that `client.with()` gives share their parent's. */
export class ClientSession implements ChannelListener, ValueSharer {
  readonly context = currentRunnerContext();
  /** The groups that have not finished, by their number. */
  readonly groups = new Map<number, GroupReceiver>();
  readonly resultUploads: ResultUploadCache = new ResultUploadCache(this);
  readonly storedValues = new StoredValueReader();
  readonly questions = new Questions((message) => this.send(message));
  /** For each open stream, gives how many of its tasks wait for a consumer that may never come back. */
  readonly parkedTaskCounts = new Set<() => number>();
  /** They are called after the groups have been aborted. */
  readonly closeListeners = new Set<(cause: Error) => void>();
  status: ClusterStatus = { workers: 0, slots: 0, jobs: [] };
  /** Tasks submitted and not yet settled, in all groups. */
  unsettled = 0;
  closedBy?: Error;
  readonly #openChannel: () => Channel;
  readonly #output = new OutputForwarder((message) => this.send(message));
  #channel?: Channel;
  #outbox: FromClient[] = [];
  /** The messages of tasks that have been taken since the scheduler was last told. */
  readonly #takenMessages: number[] = [];
  readonly #locatedFrames = new Set<string>();
  #lastId = 0;

  constructor(openChannel: () => Channel) {
    this.#openChannel = openChannel;
  }

  get isWaiting(): boolean {
    return this.awaitsTasks || this.questions.isAnyOpen;
  }

  get awaitsTasks(): boolean {
    let awaited = this.unsettled;
    for (const countParked of this.parkedTaskCounts) awaited -= countParked();
    return awaited > 0;
  }

  get hasOpened(): boolean {
    return this.#channel !== undefined;
  }

  get store(): ValueStore {
    return this.open().store;
  }

  /** The latest message, if it is still in the outbox and so can be added to. */
  get lastUnsentMessage(): FromClient | undefined {
    return this.#outbox.at(-1);
  }

  /** Starts the cluster, if this is its first use. Throws if the client is closed. */
  open(): Channel {
    if (this.closedBy) throw this.closedBy;
    if (this.#channel === undefined) {
      this.#channel = this.#openChannel();
      this.#channel.start(this);
    }
    return this.#channel;
  }

  /** A number for a group or a shared value. */
  nextId(): number {
    return ++this.#lastId;
  }

  /** The messages of one synchronous run go out together, when that run ends. */
  send(message: FromClient): void {
    if (this.closedBy) return;
    if (this.#outbox.length === 0) queueMicrotask(() => this.#flush());
    this.#outbox.push(message);
  }

  share(value: Value): number {
    const shared = this.nextId();
    this.send({ type: "share", shared, value });
    return shared;
  }

  release(shared: number): void {
    this.send({ type: "release", shared });
  }

  /** Points a task's stack at the user's files. Only this process can, so it tells the scheduler, for the run's record. */
  readonly locateStack = (stack: string): string => {
    const located = locateFrames(stack, (frame, position) => {
      if (this.#isNewFrame(frame)) this.send({ type: "frames", positions: { [frame]: position } });
    });
    // A parent may catch the error, so that the driver never sees it.
    const frames = this.#channel?.hasParent ? shippedFramesIn(located).filter((frame) => this.#isNewFrame(frame)) : [];
    if (frames.length > 0) this.send({ type: "locateFrames", frames });
    return located;
  };

  /** The client is through with this message of a task. Those of one turn of the event loop are reported together. */
  takeMessage(id: number): void {
    this.#takenMessages.push(id);
    if (this.#takenMessages.length > 1) return;
    setImmediate(() => this.send({ type: "messagesTaken", ids: this.#takenMessages.splice(0) }));
  }

  /**
   * A channel to another process reads only while something is awaited. This makes it read what is on its way now, by
   * asking a question whose answer comes behind that.
   */
  readWhatIsUnderway(): void {
    this.questions.askForWorkers(() => {});
  }

  onMessage(message: ToClient): void {
    switch (message.type) {
      case "settled":
        this.groups.get(message.group)?.onSettled(message);
        break;
      case "message": {
        const group = this.groups.get(message.group);
        if (group) group.onTaskMessage(message);
        else this.takeMessage(message.id);
        break;
      }
      case "taskStatus":
      case "workers":
      case "stopped":
        this.questions.onAnswer(message);
        break;
      case "moduleChanged":
        notifyOfChangedModule(message);
        if (message.runs === "edited") this.groups.get(message.group)?.onEditedModule(message.file);
        break;
      case "locateFrames":
        this.locateStack(message.frames.join("\n"));
        break;
      case "notice":
        notifyOnce(message.text, message.text);
        break;
      case "status":
        this.status = message;
        break;
      case "output":
        this.#output.print(message);
        break;
      case "closed":
        this.onClose(rebuildThrown(decodeInline(message.error as Inline)) as Error);
        break;
    }
  }

  onClose(cause: Error): void {
    if (this.closedBy) return;
    this.closedBy = cause;
    this.#outbox = [];
    this.#channel?.close();
    for (const group of this.groups.values()) group.abort(cause);
    this.questions.close();
    for (const listener of this.closeListeners) listener(cause);
  }

  close(): void {
    this.onClose(new BatchpoolError("CLOSED", "The client was closed."));
  }

  #isNewFrame(frame: string): boolean {
    const isNew = !this.#locatedFrames.has(frame);
    this.#locatedFrames.add(frame);
    return isNew;
  }

  #flush(): void {
    if (this.closedBy) return;
    const messages = this.#outbox;
    this.#outbox = [];
    this.open().send(messages);
  }
}
