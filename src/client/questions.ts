import type { FromClient, TaskStatus } from "../protocol/messages.js";
import type { WorkerView } from "../protocol/views.js";

/** Is given `undefined` if the session closes before the answer comes. */
export type AnswerListener<Answer> = (answer: Answer | undefined) => void;

/** What a client has asked its scheduler. An answer comes after all that the scheduler had sent before. */
export class Questions {
  readonly #send: (message: FromClient) => void;
  /** By the number of the request. */
  readonly #listeners = new Map<number, AnswerListener<never>>();
  #lastRequest = 0;
  #isClosed = false;

  constructor(send: (message: FromClient) => void) {
    this.#send = send;
  }

  get isAnyOpen(): boolean {
    return this.#listeners.size > 0;
  }

  /** The group must not have been finished. */
  askAboutTask(group: number, index: number, listener: AnswerListener<TaskStatus>): void {
    this.#send({ type: "askAboutTask", request: this.#register(listener), group, index });
  }

  /** For a held task, before it is cancelled. */
  askWhenStopped(group: number, index: number, listener: AnswerListener<{ mayHaveRun: boolean }>): void {
    this.#send({ type: "askWhenStopped", request: this.#register(listener), group, index });
  }

  askForWorkers(listener: AnswerListener<{ workers: WorkerView[] }>): void {
    this.#send({ type: "askForWorkers", request: this.#register(listener) });
  }

  onAnswer(answer: { request: number }): void {
    const listener = this.#listeners.get(answer.request);
    this.#listeners.delete(answer.request);
    listener?.(answer as never);
  }

  close(): void {
    this.#isClosed = true;
    const listeners = [...this.#listeners.values()];
    this.#listeners.clear();
    for (const listener of listeners) listener(undefined);
  }

  #register(listener: AnswerListener<never>): number {
    this.#lastRequest++;
    if (this.#isClosed) queueMicrotask(() => listener(undefined));
    else this.#listeners.set(this.#lastRequest, listener);
    return this.#lastRequest;
  }
}
