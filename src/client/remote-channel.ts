import { dirname } from "node:path";
import { VERSION } from "../common/package.js";
import { absolutePath, DEFAULT_DIRECTORY } from "../common/paths.js";
import type { Channel, ChannelListener, ChannelOrigin } from "../protocol/channel.js";
import { readConnectionFile, visibleValuesDirectory } from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { ChunkReply } from "../protocol/chunk-messages.js";
import type { ClientHello, FromClient, ToClient } from "../protocol/messages.js";
import { allocateParts, DirectoryStore, newFileName, type ValueStore } from "../values/store.js";
import { Transfers } from "../protocol/transfer.js";
import type { StoredValue } from "../values/types.js";

export type ClientLink = Pick<Link<ToClient | ChunkReply>, "peer" | "send" | "receive" | "close">;

/** A client's link to a scheduler in another process. It keeps this process alive only while an outcome is awaited. */
export class RemoteChannel implements Channel {
  readonly store: ValueStore;
  readonly origin: ChannelOrigin;
  readonly #link: ClientLink;
  readonly #transfers = new Transfers((request) => this.#sendNow([request]));
  #listener!: ChannelListener;
  #isReceiving = false;
  /** Set while messages wait for the upload of the files that they name. Later messages queue behind it. */
  #uploading?: Promise<void>;

  static async open(connectionFile: string, hello: Omit<ClientHello, "type" | "version">): Promise<RemoteChannel> {
    const connection = readConnectionFile(connectionFile);
    const link = await Link.open<ToClient | ChunkReply>(connection, () => ({
      type: "client",
      version: VERSION,
      ...hello,
    }));
    return new RemoteChannel(link, visibleValuesDirectory(connectionFile));
  }

  /** `valuesDirectory` is absent if this process cannot see the cluster's directory. */
  constructor(link: ClientLink, valuesDirectory: string | undefined) {
    this.#link = link;
    this.origin = originFor(valuesDirectory);
    this.store =
      valuesDirectory === undefined
        ? new SocketStore(this.#transfers, link.peer)
        : new DirectoryStore(valuesDirectory, link.peer);
  }

  /** Its number at the scheduler. */
  get clientNumber(): number {
    return this.#link.peer;
  }

  start(listener: ChannelListener): void {
    this.#listener = listener;
  }

  send(messages: FromClient[]): void {
    const { store } = this;
    if (store instanceof SocketStore && (store.hasUnsent || this.#uploading)) this.#sendAfterUpload(store, messages);
    else this.#sendNow(messages);
  }

  close(): void {
    this.#transfers.end(new Error("The client was closed."));
    this.#link.close();
  }

  #sendAfterUpload(store: SocketStore, messages: FromClient[]): void {
    const uploading = Promise.all([this.#uploading, store.upload()]).then(
      () => {
        if (this.#uploading === uploading) this.#uploading = undefined;
        this.#sendNow(messages);
      },
      (error: Error) => this.#listener.onClose(error),
    );
    this.#uploading = uploading;
  }

  #sendNow(messages: Parameters<ClientLink["send"]>[0]): void {
    this.#link.send(messages);
    if (!this.#isReceiving) void this.#receive();
  }

  /** A pending receive is what keeps the process alive, so the loop ends whenever nothing is awaited. */
  async #receive(): Promise<void> {
    this.#isReceiving = true;
    try {
      while (this.#listener.isWaiting || this.#transfers.isBusy) {
        for (const message of await this.#link.receive()) {
          if (message.type === "chunk") this.#transfers.onReply(message);
          else this.#listener.onMessage(message);
        }
      }
    } catch (error) {
      this.#listener.onClose(error as Error);
    } finally {
      this.#isReceiving = false;
    }
  }
}

export function originFor(valuesDirectory: string | undefined): ChannelOrigin {
  // The values are in the cluster's own subdirectory of its `directory`.
  const directory = valuesDirectory === undefined ? DEFAULT_DIRECTORY : dirname(dirname(absolutePath(valuesDirectory)));
  return { directory: absolutePath(directory) };
}

/** Large values for a client that cannot see the cluster's directory. They wait in memory until they are sent. */
class SocketStore implements ValueStore {
  readonly #transfers: Transfers;
  readonly #writer: number;
  readonly #unsent = new Map<string, Buffer>();

  constructor(transfers: Transfers, writer: number) {
    this.#transfers = transfers;
    this.#writer = writer;
  }

  get hasUnsent(): boolean {
    return this.#unsent.size > 0;
  }

  write(parts: Uint8Array[]): StoredValue {
    const file = newFileName(this.#writer);
    this.#unsent.set(file, Buffer.concat(parts));
    return { file, sizes: parts.map((part) => part.length) };
  }

  remove(file: string): void {
    this.#unsent.delete(file);
  }

  async upload(): Promise<void> {
    const files = [...this.#unsent];
    this.#unsent.clear();
    while (files.length > 0) {
      // Each file leaves the list, so that its memory can be freed as soon as it is sent.
      const [file, bytes] = files.shift()!;
      await this.#transfers.upload(file, bytes.length, (offset, size) => bytes.subarray(offset, offset + size));
    }
  }

  async read({ file, sizes }: StoredValue): Promise<Uint8Array[]> {
    const parts = allocateParts(sizes);
    let start = 0;
    for (const part of parts) {
      await this.#transfers.download(file, start, part.length, (data, offset) => part.set(data, offset));
      start += part.length;
    }
    return parts;
  }
}
