import type { Argument } from "../values/types.js";
import type { HeldStep, HeldTask } from "./held-task.js";
import type { ClientSession } from "./session.js";

/** The tasks of one group that are steps, from when they are sent until they have an outcome or are given up. */
export class HeldTasks {
  /** Later results may come from a version of a module that is newer than the group. */
  hasEditedCode = false;
  readonly #session: ClientSession;
  readonly #group: number;
  readonly #isMap: boolean;
  readonly #steps = new Map<number, HeldStep>();

  constructor(session: ClientSession, group: number, { isMap }: { isMap: boolean }) {
    this.#session = session;
    this.#group = group;
    this.#isMap = isMap;
  }

  /** Gives the item to send, with room for the step's order. The caller must send it before the turn ends. */
  add(index: number, item: Argument, step: HeldStep): Argument {
    this.#steps.set(index, step);
    step.attach(this.#taskAt(index));
    return this.#isMap ? [null, item] : [null, ...(item as Argument[])];
  }

  /** Undefined if the task has been given up. */
  take(index: number): HeldStep | undefined {
    const step = this.#steps.get(index);
    this.#steps.delete(index);
    return step;
  }

  stopAll(error: unknown): void {
    for (const index of this.#steps.keys()) this.take(index)!.stop(error);
  }

  #taskAt(index: number): HeldTask {
    const session = this.#session;
    const group = this.#group;
    return {
      run: (encode) => {
        if (this.#steps.has(index)) session.send({ type: "runHeld", group, index, value: encode(session.store) });
      },
      settle: (fate, encode) => {
        if (this.#steps.has(index))
          session.send({ type: "settleHeld", group, index, fate, outcome: encode(session.store) });
      },
      askWhenStopped: (listener) => {
        // Once the outcome has come, the task has stopped, and the scheduler may have been told to forget the group.
        if (session.groups.has(group)) session.questions.askWhenStopped(group, index, listener);
        else queueMicrotask(() => listener({ mayHaveRun: true }));
      },
    };
  }
}
