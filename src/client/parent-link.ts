import { BatchpoolError, codeOf } from "../common/errors.js";
import type { ChunkReply } from "../protocol/chunk-messages.js";
import type { Connection } from "../protocol/connection-file.js";
import { HANDSHAKE_MS } from "../protocol/dealer-socket.js";
import type { Message } from "../protocol/encoding.js";
import { Link } from "../protocol/link.js";
import type { ClientHello, ToClient } from "../protocol/messages.js";
import type { ClientLink } from "./remote-channel.js";

type Incoming = ToClient | ChunkReply;

/** The link of a task's own client. That client is needed at once, so this connects only when it has something to send. */
export class ParentLink implements ClientLink {
  /** The worker's number. It starts the names of the client's files, which are written before it has one of its own. */
  readonly peer: number;
  readonly #connection: Connection;
  readonly #hello: ClientHello;
  #link: Link<Incoming> | undefined;
  #opening: Promise<Link<Incoming>> | undefined;
  #unsent: (readonly Message[])[] = [];
  #isClosed = false;

  constructor(connection: Connection, hello: ClientHello, workerNumber: number) {
    this.#connection = connection;
    this.#hello = hello;
    this.peer = workerNumber;
  }

  /** Whether what is sent now leaves at once. */
  get isOpen(): boolean {
    return this.#link !== undefined;
  }

  send(messages: readonly Message[]): void {
    if (this.#link) return this.#link.send(messages);
    this.#unsent.push(messages);
    // `receive` reports a failure.
    this.#opened().catch(() => {});
  }

  async receive(): Promise<Incoming[]> {
    const link = await this.#opened();
    return link.receive();
  }

  close(): void {
    this.#isClosed = true;
    this.#unsent = [];
    this.#link?.close();
  }

  #opened(): Promise<Link<Incoming>> {
    this.#opening ??= this.#open();
    return this.#opening;
  }

  async #open(): Promise<Link<Incoming>> {
    while (!this.#isClosed) {
      const link = await this.#tryToOpen();
      if (link === undefined) continue;
      this.#link = link;
      if (this.#isClosed) link.close();
      for (const messages of this.#unsent.splice(0)) link.send(messages);
      return link;
    }
    throw new BatchpoolError("CLOSED", "The client was closed.");
  }

  /**
   * Gives nothing if the scheduler's port answers and the scheduler does not, as while the driver computes. To try again
   * is safe: if the scheduler has really gone, the worker finds that out, and ends this runner.
   */
  async #tryToOpen(): Promise<Link<Incoming> | undefined> {
    const startedAt = performance.now();
    try {
      return await Link.open<Incoming>(this.#connection, () => this.#hello);
    } catch (error) {
      const wasSilent = performance.now() - startedAt >= 0.9 * HANDSHAKE_MS;
      if (codeOf(error) === "CONNECTION_FAILED" && wasSilent) return undefined;
      throw error;
    }
  }
}
