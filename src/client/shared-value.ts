import { invalidOption } from "../common/errors.js";
import type { KnownClasses } from "../functions/payload.js";
import { STAYS_HERE, type WhyItStays } from "../values/check.js";
import { decodeInline, decodeParts, encodeValue, needsKeeping } from "../values/codec.js";
import { isStored, type Value } from "../values/types.js";
import { encodeWithClasses } from "./class-keeper.js";
import type { ClientSession } from "./session.js";
import { warnOfLoss } from "./warnings.js";

/** What `client.scatter` gives: a value that the scheduler keeps, and that tasks refer to by its `id`. */
export class SharedValue {
  readonly id: number;
  readonly session: ClientSession;
  /** Present if the value keeps its classes. */
  readonly classes?: KnownClasses;
  isReleased = false;
  readonly #encoded: Value;
  #pins = 0;

  constructor(session: ClientSession, value: unknown, { keepClasses }: { keepClasses?: boolean } = {}) {
    this.session = session;
    const path = "the scattered value";
    if (keepClasses && needsKeeping(value)) {
      const { encoded, classes } = encodeWithClasses(value, path, session.store);
      this.#encoded = encoded;
      this.classes = classes;
    } else {
      this.#encoded = encodeValue(value, path, session.store, (loss) => warnOfLoss(loss, "a scattered value"));
    }
    this.id = session.share(this.#encoded);
  }

  get [STAYS_HERE](): WhyItStays {
    return {
      what: "a scattered value, which a task gets only as an argument or an element of one",
      wayOut: "Pass it that way.",
    };
  }

  /** The value as it was when it was scattered. `path` names it in errors. */
  readBack(path: string): unknown {
    if (!isStored(this.#encoded)) return decodeInline(this.#encoded);
    const { store } = this.session;
    if (store.readSync && !this.isReleased) return decodeParts(store.readSync(this.#encoded));
    throw invalidOption(path, "Shared", "This scattered value cannot be read back for its key. Pass the value itself.");
  }

  release(): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.#freeIfUnused();
  }

  /** Keeps the value at the scheduler until `unpin`, even after `release`, for tasks that have yet to be sent. */
  pin(): void {
    this.#pins++;
  }

  unpin(): void {
    this.#pins--;
    this.#freeIfUnused();
  }

  #freeIfUnused(): void {
    if (this.isReleased && this.#pins === 0) this.session.release(this.id);
  }
}
