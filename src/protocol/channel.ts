import type { FromClient, RunnerContext, ToClient } from "./messages.js";
import type { ValueStore } from "../values/store.js";

/** A client's way to its scheduler, in this process or over a socket. */
export interface Channel {
  readonly store: ValueStore;
  readonly origin: ChannelOrigin;
  /** Set for a task's own client. */
  readonly hasParent?: boolean;
  /** Called once, before anything is sent. */
  start(listener: ChannelListener): void;
  send(messages: FromClient[]): void;
  close(): void;
}

/** What a client's task cache needs to know of the cluster. */
export interface ChannelOrigin {
  /** The cluster's option `directory`, as an absolute path. */
  directory: string;
  /** What its jobs run before they start a worker, if that is known. */
  prologue?: string;
}

export interface ChannelListener {
  readonly context: RunnerContext;
  /** Whether an outcome is awaited. Only then does a channel keep the process alive. */
  readonly isWaiting: boolean;
  /** Whether it is a task that is awaited, and not only the answer to a question. */
  readonly awaitsTasks?: boolean;
  onMessage(message: ToClient): void;
  onClose(cause: Error): void;
}

export const OPEN_CHANNEL = Symbol.for("batchpool.openChannel");

/** What `new Client()` takes. */
export interface ChannelSource {
  [OPEN_CHANNEL](): Channel;
}
