import { messageOf } from "../common/errors.js";
import { notifyOnce } from "../common/notify.js";
import { formatDuration } from "../common/units.js";
import { locateFrames } from "../functions/stack.js";
import type { TaskMessage } from "../protocol/messages.js";
import { decodeInline, decodeParts } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { Loss } from "../values/losses.js";
import { isFailure, isStored, type Outcome } from "../values/types.js";
import type { MessageHandler } from "./options.js";
import type { ClientSession } from "./session.js";
import { warnOfLoss } from "./warnings.js";

/** A handler that takes this long, while more messages wait, may be waiting for a task that cannot start. */
const SLOW_HANDLER_MS = 30_000;

/** The group whose tasks send the messages. */
export interface InboxOwner {
  readonly session: ClientSession;
  /** Whether handlers are told the index of the task. */
  readonly isMap: boolean;
  /** Undefined once the task has settled or has been cancelled. */
  handlerOf(index: number): MessageHandler | undefined;
  /** A message could not be read, or its handler failed. */
  failTask(index: number, error: unknown): void;
  /** Every outcome comes back through here, once none of its task's messages is ahead of it. */
  passOnOutcome(index: number, outcome: Outcome): void;
}

/** What waits behind the message of a task that is being read or handled. */
interface Backlog {
  messages: TaskMessage[];
  /** Set while they wait behind the present message. */
  reminder?: NodeJS.Timeout;
  /** Wrapped, because `undefined` is an outcome too. */
  ending?: { outcome: Outcome };
}

/** Gives the messages of a group's tasks to `onMessage`: for each task one at a time, and all before its outcome. */
export class MessageInbox {
  readonly #owner: InboxOwner;
  /** By the index of their task. */
  readonly #backlogs = new Map<number, Backlog>();

  constructor(owner: InboxOwner) {
    this.#owner = owner;
  }

  onMessage(message: TaskMessage): void {
    const backlog = this.#backlogs.get(message.index);
    if (backlog === undefined) return void this.#deliverInOrder(message);
    backlog.messages.push(message);
    remindOf(backlog, message.name);
  }

  onOutcome(index: number, outcome: Outcome): void {
    const backlog = this.#backlogs.get(index);
    if (backlog) backlog.ending = { outcome };
    else this.#owner.passOnOutcome(index, outcome);
  }

  /** The task has been given up. What it has waiting is freed now, however long its present handler takes. */
  drop(index: number): void {
    const backlog = this.#backlogs.get(index);
    if (backlog === undefined) return;
    clearTimeout(backlog.reminder);
    for (const { id } of backlog.messages.splice(0)) this.#owner.session.takeMessage(id);
  }

  dropAll(): void {
    for (const index of this.#backlogs.keys()) this.drop(index);
  }

  async #deliverInOrder(first: TaskMessage): Promise<void> {
    const { index } = first;
    const backlog: Backlog = { messages: [] };
    this.#backlogs.set(index, backlog);
    for (let message: TaskMessage | undefined = first; message; message = backlog.messages.shift()) {
      await this.#deliver(message);
      this.#owner.session.takeMessage(message.id);
      clearTimeout(backlog.reminder);
      backlog.reminder = undefined;
      if (backlog.messages.length > 0) remindOf(backlog, message.name);
    }
    this.#backlogs.delete(index);
    if (backlog.ending) this.#owner.passOnOutcome(index, backlog.ending.outcome);
  }

  /** Never rejects. */
  async #deliver(message: TaskMessage): Promise<void> {
    const owner = this.#owner;
    const { index, name } = message;
    if (owner.handlerOf(index) === undefined) return;
    let onMessage: MessageHandler | undefined;
    try {
      const { value } = await this.#read(message);
      // The task may have been cancelled while its message was read.
      onMessage = owner.handlerOf(index);
      await onMessage?.(value, { index: owner.isMap ? index : undefined, name });
    } catch (error) {
      if (owner.handlerOf(index) !== undefined) owner.failTask(index, error);
      else if (onMessage !== undefined) warnOfLateFailure(error);
    }
  }

  /** The value is wrapped, because it may have a `then` of its own. */
  async #read({ name, value }: TaskMessage): Promise<{ value: unknown }> {
    const { session } = this.#owner;
    const onLoss = ({ key }: Loss): void =>
      warnOfLoss({ key: `message ${key}`, text: describeLoss(key) }, `a message of \`${name}\``);
    const encoded = isFailure(value) ? value.error : value;
    const decoded = isStored(encoded)
      ? decodeParts(await session.storedValues.read(session.store, encoded), onLoss)
      : decodeInline(encoded, onLoss);
    if (isFailure(value)) throw rebuildThrown(decoded, locateFrames);
    return { value: decoded };
  }
}

/** There is no task left to fail with this error. */
function warnOfLateFailure(error: unknown): void {
  notifyOnce("late onMessage", `\`onMessage\` failed after its task had been cancelled: ${messageOf(error)}`);
}

function remindOf(backlog: Backlog, name: string): void {
  backlog.reminder ??= setTimeout(warnOfSlowHandler, SLOW_HANDLER_MS, name).unref();
}

function warnOfSlowHandler(name: string): void {
  const text =
    `An \`onMessage\` for \`${name}\` has taken over ${formatDuration(SLOW_HANDLER_MS)}, and the task may be waiting for ` +
    "it in `send`. A handler that awaits another task waits for ever if such senders hold all runners: do not await it there.";
  notifyOnce("slow onMessage", text);
}

/** The usual words advise `keepClasses`, which does not apply to messages. */
function describeLoss(key: string): string {
  return `only plain data arrives, and something is left out (${key}).`;
}
