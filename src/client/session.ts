import { BatchpoolError } from "../common/errors.js";
import type { Channel, ChannelListener } from "../protocol/channel.js";
import { loaderFlags } from "../functions/loader.js";
import type { ClusterStatus, FromClient, RunnerContext, ToClient } from "../protocol/messages.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { ValueStore } from "../values/store.js";
import type { Inline } from "../values/types.js";
import type { TaskGroup } from "./group.js";
import { ResultUploadCache } from "./result-upload-cache.js";

export function runnerContext(): RunnerContext {
  return { cwd: process.cwd(), nodeFlags: loaderFlags() };
}

/** A callback on this is a microtask without the `AsyncResource` that `queueMicrotask` makes. */
const SETTLED = Promise.resolve();

/** One client's conversation with the scheduler, which `client.with()` shares. */
export class Session implements ChannelListener {
  readonly context = runnerContext();
  readonly groups = new Map<number, TaskGroup>();
  readonly loans = new ResultUploadCache(this);
  status: ClusterStatus = { workers: 0, slots: 0, jobs: [] };
  /** Tasks submitted and not yet settled, in all groups. */
  unsettled = 0;
  closedBy?: Error;
  private channel?: Channel;
  private outbox: FromClient[] = [];
  private lastId = 0;

  constructor(private readonly openChannel: () => Channel) {}

  get isWaiting(): boolean {
    return this.unsettled > 0;
  }

  get store(): ValueStore {
    return this.open().store;
  }

  /** Starts the cluster, if this is its first use. Throws if the client is closed. */
  open(): Channel {
    if (this.closedBy) throw this.closedBy;
    if (this.channel === undefined) {
      this.channel = this.openChannel();
      this.channel.start(this);
    }
    return this.channel;
  }

  nextId(): number {
    return ++this.lastId;
  }

  /** What is sent in one synchronous run goes out together. */
  send(message: FromClient): void {
    if (this.closedBy === undefined && this.outbox.push(message) === 1) void SETTLED.then(this.flush);
  }

  /** The message that was sent last, while it can still be added to. */
  get unsent(): FromClient | undefined {
    return this.outbox.at(-1);
  }

  onMessage(message: ToClient): void {
    if (message.type === "settled") this.groups.get(message.group)?.onSettled(message);
    else if (message.type === "status") this.status = message;
    else if (message.type === "output") process[message.stream].write(message.data);
    else this.onClose(rebuildThrown(decodeInline(message.error as Inline)) as Error);
  }

  onClose(cause: Error): void {
    if (this.closedBy) return;
    this.closedBy = cause;
    this.outbox = [];
    this.channel?.close();
    for (const group of this.groups.values()) group.abort(cause);
  }

  close(): void {
    this.onClose(new BatchpoolError("CLOSED", "The client was closed."));
  }

  private readonly flush = (): void => {
    const messages = this.outbox;
    this.outbox = [];
    if (messages.length > 0) this.channel!.send(messages);
  };
}
