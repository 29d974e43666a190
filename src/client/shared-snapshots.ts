import type { TakenSnapshot } from "../functions/capture/take-snapshot.js";
import type { ClientSession } from "./session.js";
import { SharedValue } from "./shared-value.js";

/** For each client, the latest snapshot of each set of imports. */
const sharedBySession = new WeakMap<ClientSession, Map<string, { taken: TakenSnapshot; shared: SharedValue }>>();

/** Sends a snapshot once, however many groups use it. The scheduler keeps an older one until its groups have finished. */
export function shareSnapshot(session: ClientSession, taken: TakenSnapshot): SharedValue {
  const latest = sharedBySession.get(session) ?? new Map<string, { taken: TakenSnapshot; shared: SharedValue }>();
  sharedBySession.set(session, latest);
  const known = latest.get(taken.key);
  if (known?.taken === taken) return known.shared;
  const shared = new SharedValue(session, taken.snapshot);
  latest.set(taken.key, { taken, shared });
  known?.shared.release();
  return shared;
}
