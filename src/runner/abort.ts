// A task's `signal`. The worker asks for an abort only once a batch can start no other task, so only one of its tasks
// is ever aborted. A later request may give it another reason, as when it is cancelled while its job ends.
import { BatchpoolError } from "../common/errors.js";
import { requestedAbort } from "../protocol/pipe/journal.js";
import { hostClock, JOURNAL_DESCRIPTOR, type AbortReason } from "../protocol/pipe/messages.js";
import { hasSigtermCome } from "./sigterm.js";

/** Looking at the journal takes a system call, so a loop that reads `signal.aborted` causes one only this often. */
const CHECK_INTERVAL_MS = 2;

const ERRORS: Record<AbortReason, () => BatchpoolError> = {
  cancelled: () => new BatchpoolError("CANCELLED", "The task was cancelled."),
  timeout: () => new BatchpoolError("TIMEOUT", "The task has reached its `timeout`."),
  jobEnding: () => new BatchpoolError("CLOSED", "The task's job is ending."),
};

export class BatchAbort {
  /** The position of the task that is running. */
  readonly #presentPosition: () => number | undefined;
  #reason: AbortReason | undefined;
  /** Of the latest task that has asked for its signal. */
  #taken: { position: number; controller: AbortController } | undefined;
  #checkedAt = -Infinity;

  constructor(presentPosition: () => number | undefined) {
    this.#presentPosition = presentPosition;
  }

  get isRequested(): boolean {
    return this.#reason !== undefined;
  }

  get isForTimeout(): boolean {
    return this.#reason === "timeout";
  }

  /** Whether the running task's outcome must be dropped. Before the walltime, one that has no signal may still finish. */
  get spoilsOutcome(): boolean {
    if (this.#reason === undefined) return false;
    return this.#reason !== "jobEnding" || hasSigtermCome() || this.#isTakenByPresentTask;
  }

  signalFor(position: number): AbortSignal {
    // An ended task's signal never aborts.
    if (position !== this.#presentPosition()) return new AbortController().signal;
    if (this.#taken?.position !== position) {
      this.#taken = { position, controller: this.#newController() };
      this.#abortSignal();
    }
    return this.#taken.controller.signal;
  }

  onRequest(reason: AbortReason): void {
    this.#reason = reason;
    this.#abortSignal();
  }

  checkJournal(): void {
    const reason = requestedAbort(JOURNAL_DESCRIPTOR);
    if (reason !== undefined) this.onRequest(reason);
  }

  get #isTakenByPresentTask(): boolean {
    return this.#taken !== undefined && this.#taken.position === this.#presentPosition();
  }

  #abortSignal(): void {
    if (this.#reason === undefined || !this.#isTakenByPresentTask) return;
    this.#taken?.controller.abort(ERRORS[this.#reason]());
  }

  /** Its signal looks for a request whenever it is read, so that a loop which never waits can be stopped too. */
  #newController(): AbortController {
    const controller = new AbortController();
    const { signal } = controller;
    const isAborted = (): boolean => {
      this.#checkNowAndThen();
      return Reflect.get(AbortSignal.prototype, "aborted", signal);
    };
    const throwIfAborted = (): void => {
      if (isAborted()) throw signal.reason;
    };
    Object.defineProperties(signal, { aborted: { get: isAborted }, throwIfAborted: { value: throwIfAborted } });
    return controller;
  }

  #checkNowAndThen(): void {
    const now = hostClock();
    if (this.#reason !== undefined || now - this.#checkedAt < CHECK_INTERVAL_MS) return;
    this.#checkedAt = now;
    if (this.#isTakenByPresentTask) this.checkJournal();
  }
}
