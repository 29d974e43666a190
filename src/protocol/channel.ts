import type { FromClient, RunnerContext, ToClient } from "./messages.js";
import type { ValueStore } from "../values/store.js";

/** A client's way to its scheduler, in this process or over a socket. */
export interface Channel {
  readonly store: ValueStore;
  /** Called once, before anything is sent. */
  start(listener: ChannelListener): void;
  send(messages: FromClient[]): void;
  close(): void;
}

export interface ChannelListener {
  readonly context: RunnerContext;
  /** Whether an outcome is awaited. Only then does a channel keep the process alive. */
  readonly isWaiting: boolean;
  onMessage(message: ToClient): void;
  onClose(cause: Error): void;
}

export const OPEN_CHANNEL = Symbol.for("batchpool.openChannel");

/** What `new Client()` takes. */
export interface ChannelSource {
  [OPEN_CHANNEL](): Channel;
}
