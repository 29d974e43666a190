// The channel of `currentTask().client`. It tells the scheduler when the task waits, so that its cores can go to its
// children. scheduler/core/pauses.ts has the other side.
import { nextTurn } from "../common/timer.js";
import { readMemory } from "../host/process-memory.js";
import type { Channel, ChannelListener, ChannelOrigin } from "../protocol/channel.js";
import type { FromClient, ToClient } from "../protocol/messages.js";
import { letsParentGoOn } from "../protocol/parent-waits.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { ValueStore } from "../values/store.js";
import type { Inline } from "../values/types.js";
import type { ParentLink } from "./parent-link.js";
import { RemoteChannel } from "./remote-channel.js";

/** A child that runs until its parent cancels it may hold the very cores that the parent needs in order to do that. */
const LONGEST_WAIT_FOR_CORES_MS = 60_000;

export class ParentChannel implements Channel {
  readonly hasParent = true;
  readonly store: ValueStore;
  readonly origin: ChannelOrigin;
  readonly #link: ParentLink;
  readonly #remote: RemoteChannel;
  readonly #onCutOff: (cause: Error) => void;
  /** The large values that have been written since the last `send`. */
  readonly #unsentFiles: string[] = [];
  /** Those whose messages leave when the link opens. */
  readonly #filesAwaitingLink: string[] = [];
  #listener!: ChannelListener;
  #heard = 0;
  #impatience?: NodeJS.Timeout;
  #isCheckDue = false;
  #isClosed = false;

  /** `onCutOff` is called before the client rejects what it has under way, unless the task itself has closed it. */
  constructor(link: ParentLink, valuesDirectory: string | undefined, onCutOff: (cause: Error) => void) {
    this.#link = link;
    this.#remote = new RemoteChannel(link, valuesDirectory);
    this.#onCutOff = onCutOff;
    this.origin = this.#remote.origin;
    this.store = this.#notingFiles(this.#remote.store);
  }

  get isWaiting(): boolean {
    return !this.#isClosed && this.#listener.isWaiting;
  }

  get awaitsChildren(): boolean {
    return !this.#isClosed && this.#listener.awaitsTasks === true;
  }

  start(listener: ChannelListener): void {
    this.#listener = listener;
    this.#remote.start({
      context: listener.context,
      get isWaiting() {
        return listener.isWaiting;
      },
      onMessage: (message) => this.#onMessage(message),
      onClose: (cause) => this.cutOff(cause),
    });
  }

  send(messages: FromClient[]): void {
    this.#remote.send(messages);
    const files = this.#unsentFiles.splice(0);
    if (!this.#link.isOpen) this.#filesAwaitingLink.push(...files);
    this.#checkSoon();
  }

  /** Closes the client, whose unfinished tasks are rejected with `cause`. */
  cutOff(cause: Error): void {
    if (this.#isClosed) return;
    this.#onCutOff(cause);
    this.#listener.onClose(cause);
  }

  close(): void {
    this.#isClosed = true;
    this.#stopImpatience();
    // These bear the worker's number, so the scheduler would not take them for orphans until the worker leaves.
    const unknownFiles = this.#link.isOpen ? this.#unsentFiles : [...this.#filesAwaitingLink, ...this.#unsentFiles];
    for (const file of unknownFiles) this.store.remove(file);
    this.#remote.close();
  }

  #onMessage(message: ToClient): void {
    if (message.type === "closed") return this.cutOff(rebuildThrown(decodeInline(message.error as Inline)) as Error);
    if (letsParentGoOn(message)) {
      this.#heard++;
      this.#stopImpatience();
      this.#checkSoon();
    }
    this.#listener.onMessage(message);
  }

  /** By the next turn of the event loop, the task has done all that it can do without waiting. */
  #checkSoon(): void {
    if (this.#isCheckDue) return;
    this.#isCheckDue = true;
    nextTurn(() => {
      this.#isCheckDue = false;
      this.#sayIfItWaits({ isImpatient: false });
      if (!this.isWaiting) return this.#stopImpatience();
      // What the task sends meanwhile, such as receipts for a child's output, must not put this off.
      this.#impatience ??= setInterval(
        () => this.#sayIfItWaits({ isImpatient: true }),
        LONGEST_WAIT_FOR_CORES_MS,
      ).unref();
    });
  }

  #stopImpatience(): void {
    clearInterval(this.#impatience);
    this.#impatience = undefined;
  }

  #sayIfItWaits({ isImpatient }: { isImpatient: boolean }): void {
    if (!this.isWaiting) return;
    this.#remote.send([{ type: "parentWaits", heard: this.#heard, bytes: readMemory(process.pid).bytes, isImpatient }]);
  }

  #notingFiles(store: ValueStore): ValueStore {
    return {
      read: (stored) => store.read(stored),
      readSync: store.readSync?.bind(store),
      remove: (file) => store.remove(file),
      write: (parts) => {
        const stored = store.write(parts);
        this.#unsentFiles.push(stored.file);
        return stored;
      },
    };
  }
}
