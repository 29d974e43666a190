import { VERSION } from "../common/package.js";
import type { Channel, ChannelListener } from "../protocol/channel.js";
import { readConnectionFile, visibleValuesDirectory } from "../protocol/connection-file.js";
import { Link } from "../protocol/link.js";
import type { ChunkReply, FromClient, RunnerContext, ToClient } from "../protocol/messages.js";
import { allocateParts, DirectoryStore, newFileName, type ValueStore } from "../values/store.js";
import { Transfers } from "../values/transfer.js";
import type { StoredValue } from "../values/types.js";

/** A client's link to a scheduler in another process. It keeps this process alive only while an outcome is awaited. */
export class RemoteChannel implements Channel {
  readonly store: ValueStore;
  private readonly transfers = new Transfers((request) => this.sendNow([request]));
  private listener!: ChannelListener;
  private isReceiving = false;
  /** Set while messages wait for the files that they name. */
  private uploading?: Promise<void>;

  static async open(connectionFile: string, context: RunnerContext): Promise<RemoteChannel> {
    const connection = readConnectionFile(connectionFile);
    const link = await Link.open<ToClient | ChunkReply>(connection, () => ({
      type: "client",
      version: VERSION,
      ...context,
    }));
    return new RemoteChannel(link, visibleValuesDirectory(connectionFile));
  }

  private constructor(
    private readonly link: Link<ToClient | ChunkReply>,
    valuesDirectory: string | undefined,
  ) {
    this.store =
      valuesDirectory === undefined
        ? new SocketStore(this.transfers, link.peer)
        : new DirectoryStore(valuesDirectory, link.peer);
  }

  start(listener: ChannelListener): void {
    this.listener = listener;
  }

  send(messages: FromClient[]): void {
    const { store } = this;
    if (!(store instanceof SocketStore) || (this.uploading === undefined && !store.hasUnsent))
      return this.sendNow(messages);
    const uploading = (this.uploading = Promise.all([this.uploading, store.upload()]).then(
      () => {
        if (this.uploading === uploading) this.uploading = undefined;
        this.sendNow(messages);
      },
      (error: Error) => this.listener.onClose(error),
    ));
  }

  close(): void {
    this.transfers.end(new Error("The client was closed."));
    this.link.close();
  }

  private sendNow(messages: Parameters<Link<ToClient>["send"]>[0]): void {
    this.link.send(messages);
    if (!this.isReceiving) void this.receive();
  }

  private async receive(): Promise<void> {
    this.isReceiving = true;
    try {
      while (this.listener.isWaiting || this.transfers.isBusy) {
        for (const message of await this.link.receive()) {
          if (message.type === "chunk") this.transfers.onReply(message);
          else this.listener.onMessage(message);
        }
      }
    } catch (error) {
      this.listener.onClose(error as Error);
    } finally {
      this.isReceiving = false;
    }
  }
}

/** Large values for a client that cannot see the cluster's directory. They wait in memory until they are sent. */
class SocketStore implements ValueStore {
  private readonly unsent = new Map<string, Buffer>();

  constructor(
    private readonly transfers: Transfers,
    private readonly writer: number,
  ) {}

  get hasUnsent(): boolean {
    return this.unsent.size > 0;
  }

  write(parts: Uint8Array[]): StoredValue {
    const file = newFileName(this.writer);
    this.unsent.set(file, Buffer.concat(parts));
    return { file, sizes: parts.map((part) => part.length) };
  }

  remove(file: string): void {
    this.unsent.delete(file);
  }

  async upload(): Promise<void> {
    const files = [...this.unsent];
    this.unsent.clear();
    for (let next; (next = files.shift());) {
      const [file, bytes] = next;
      await this.transfers.upload(file, bytes.length, (offset, size) => bytes.subarray(offset, offset + size));
    }
  }

  async read({ file, sizes }: StoredValue): Promise<Uint8Array[]> {
    const parts = allocateParts(sizes);
    let start = 0;
    for (const part of parts) {
      await this.transfers.download(file, start, part.length, (data, offset) => part.set(data, offset));
      start += part.length;
    }
    return parts;
  }
}
