import { encodeValue } from "../values/codec.js";
import type { Value } from "../values/types.js";
import type { Session } from "./session.js";

const IDLE_MS = 1000;

/** The large values of settled futures, as arguments. One that is passed to many tasks in a row is stored once. */
export class ResultUploadCache {
  private readonly open = new Map<object, { encoded: Value; expiry: NodeJS.Timeout }>();

  constructor(private readonly session: Session) {}

  lend(owner: object, value: unknown): Value {
    const { session, open } = this;
    const known = open.get(owner);
    known?.expiry.refresh();
    if (known) return known.encoded;

    const encoded = encodeValue(value, "a future's value", session.store);
    // As a shared value, its file outlasts the first tasks that are given it.
    const shared = session.nextId();
    session.send({ type: "share", shared, value: encoded });
    const expire = (): void => {
      open.delete(owner);
      session.send({ type: "release", shared });
    };
    open.set(owner, { encoded, expiry: setTimeout(expire, IDLE_MS).unref() });
    return encoded;
  }
}
