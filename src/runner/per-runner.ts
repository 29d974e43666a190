import { inspect } from "node:util";
import { notify } from "../common/notify.js";

interface Entry {
  value: unknown;
  tearDown: ((value: never) => unknown) | undefined;
}

export interface PerRunnerHooks {
  /** Calls `setUp`. */
  runSetUp<Value>(setUp: () => Value): Value;
  /** There is now something to tear down. */
  onTearDownAdded(): void;
}

/** The values that `perRunner` has made in this process. */
export class PerRunnerValues {
  readonly #hooks: PerRunnerHooks | undefined;
  /** By key, the oldest first. */
  readonly #entries = new Map<string, Entry>();
  readonly #callsBySource = new Map<string, number>();

  constructor(hooks?: PerRunnerHooks) {
    this.#hooks = hooks;
  }

  /** Numbers the calls of `perRunner` whose `setUp` has this source. */
  countCall(source: string): number {
    const calls = (this.#callsBySource.get(source) ?? 0) + 1;
    this.#callsBySource.set(source, calls);
    return calls;
  }

  /** A `setUp` that throws or rejects is called again the next time. */
  get<Value>(key: string, setUp: () => Value, tearDown: Entry["tearDown"]): Value {
    const known = this.#entries.get(key);
    if (known !== undefined) return known.value as Value;

    let value = this.#hooks ? this.#hooks.runSetUp(setUp) : setUp();
    if (value instanceof Promise) {
      value = value.catch((error: unknown) => {
        this.#entries.delete(key);
        throw error;
      }) as Value;
    }
    this.#entries.set(key, { value, tearDown });
    if (tearDown !== undefined) this.#hooks?.onTearDownAdded();
    return value;
  }

  /** The newest value goes first, since it may use an older one. An error is logged, and the others are still torn down. */
  async tearDown(): Promise<void> {
    for (const { value, tearDown } of [...this.#entries.values()].reverse()) {
      try {
        await tearDown?.((await value) as never);
      } catch (error) {
        notify(`A \`tearDown\` of \`perRunner\` has failed: ${inspect(error)}`);
      }
    }
  }
}
