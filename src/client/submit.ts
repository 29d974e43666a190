import { separate } from "../functions/template.js";
import type { Payload } from "../functions/payload.js";
import type { GroupKind } from "../protocol/messages.js";
import { isSameValue, isStored, type Argument, type Value } from "../values/types.js";
import { ArgumentList } from "./arguments.js";
import { FutureGroup } from "./future-group.js";
import { cancelled, FutureState } from "./future.js";
import { settingsOf, type ParsedOptions } from "./options.js";
import type { Session } from "./session.js";
import { onAbort } from "./signal.js";
import type { Future } from "./types.js";

/** A function or a command, as the scheduler is told of it. */
export interface EncodedFunction {
  name: string;
  key: string;
  /** `null` for a command. */
  payload: Payload | null;
}

interface Call {
  routine: EncodedFunction;
  options: ParsedOptions;
  args: unknown[];
}

/** A routine as it travels. */
interface Shipment {
  kind: GroupKind;
  fn: Value;
  /** Those of a closure, whose outline is `fn`. */
  contents?: Value;
}

/** Groups that are kept open for more calls of their function. */
const OPEN_GROUPS = 64;

/** Single tasks. Calls with the same code and options, priority aside, join one group, and so can share batches. */
export class TaskSubmitter {
  /** The one unused for longest comes first. */
  private readonly open = new Map<string, FutureGroup>();
  /** A loop mostly submits what it did last. Only a function that holds no state gives the same routine twice. */
  private last?: { routine: EncodedFunction; shipment: Shipment; options: ParsedOptions; group: FutureGroup };

  constructor(private readonly session: Session) {}

  /** `describe` may throw: like any other failure, that rejects the future. */
  submit(describe: () => Call): Future<unknown> {
    const ticket = new FutureState();
    const list = new ArgumentList(this.session);
    try {
      this.session.open();
      const { routine, options, args } = describe();
      const { signal } = options;
      if (signal?.aborted) throw cancelled(signal.reason);
      const shipment = routine === this.last?.routine ? this.last.shipment : ship(routine, list);
      const prepared = list.prepareAll(args, "args");
      ticket.unsubscribe = signal && onAbort(signal, (reason) => ticket.cancel(reason));
      void list.whenReady(undefined, () => {
        if (this.session.closedBy) ticket.reject(this.session.closedBy);
        if (ticket.isSettled) return list.abandon();
        const item = list.bind(prepared) as Argument[];
        this.groupFor(routine, shipment, options).add(ticket, item, options.priority ?? 0, shipment.contents);
      });
    } catch (error) {
      list.abandon();
      ticket.reject(error);
    }
    return ticket.future;
  }

  private groupFor(routine: EncodedFunction, shipment: Shipment, options: ParsedOptions): FutureGroup {
    if (routine === this.last?.routine && options === this.last.options) return this.last.group;
    const { name, key } = routine;
    const { kind, fn, contents } = shipment;
    const identity = `${key} ${settingsKey(options)}`;
    let group = this.open.get(identity);
    this.open.delete(identity);
    if (group === undefined || !isSameValue(group.fn, fn)) {
      group?.close();
      const definition = { name, key, fn, kind, args: [], settings: settingsOf(options) };
      group = new FutureGroup(this.session, definition, options);
    }
    // No later call can match a file.
    if (isStored(fn)) queueMicrotask(() => group.close());
    else this.open.set(identity, group);
    this.last = isStored(fn) || isStored(contents) ? undefined : { routine, shipment, options, group };
    for (const [oldest, unused] of this.open) {
      if (this.open.size <= OPEN_GROUPS) break;
      this.open.delete(oldest);
      unused.close();
    }
    return group;
  }
}

function ship({ name, payload }: EncodedFunction, list: ArgumentList): Shipment {
  if (payload === null) return { kind: "commands", fn: null };
  const halves = separate(payload);
  if (!halves) return { kind: "calls", fn: list.encode(payload, name) };
  return { kind: "closures", fn: list.encode(halves[0], name), contents: list.encode(halves[1], name) };
}

const settingsKeys = new WeakMap<ParsedOptions, string>();

function settingsKey(options: ParsedOptions): string {
  let key = settingsKeys.get(options);
  if (key === undefined) settingsKeys.set(options, (key = JSON.stringify([settingsOf(options), options.progress])));
  return key;
}
