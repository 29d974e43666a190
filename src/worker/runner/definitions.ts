import { MiB } from "../../common/units.js";
import type { Outline } from "../../protocol/function/outline.js";
import type { Payload } from "../../protocol/function/payload.js";
import { restoreFunction, restoreOutline, type Task } from "../../protocol/function/restore.js";
import type { Definition, GroupDefinition } from "../../protocol/messages.js";
import { deserialize } from "../../protocol/values/binary.js";
import { decodeInline } from "../../protocol/values/codec.js";
import { rebuildThrown } from "../../protocol/values/failure.js";
import type { DirectoryStore } from "../../protocol/values/store.js";
import {
  isFailure,
  isSameValue,
  isShared,
  isStored,
  refersToNothing,
  totalBytes,
  type Argument,
  type Inline,
  type Value,
} from "../../protocol/values/types.js";

/** From this size on, an item's files are read by several threads at once. */
const LARGE_BYTES = 8 * MiB;

/** Runs one task of a group. */
export type Call = (item: Argument) => unknown;

/** The groups and shared values that a runner has been sent. Each is decoded once, when first needed. */
export class Definitions {
  private readonly groups = new Map<number, { definition: GroupDefinition; call?: Call }>();
  private readonly shared = new Map<number, { encoded: Value; decoded?: { value: unknown } }>();
  /** By key: each function's latest closure that holds no state, and the group that used it last. */
  private readonly closures = new Map<string, { group: number; fn: Value; contents: Value; task: Task }>();

  constructor(private readonly store: DirectoryStore) {}

  apply(message: Definition): void {
    if (message.type === "define") this.groups.set(message.group, { definition: message });
    else if (message.type === "forget") this.forget(message.group);
    else if (message.type === "share") this.shared.set(message.shared, { encoded: message.value });
    else this.shared.delete(message.shared);
  }

  loadedCall(id: number): Call | undefined {
    return this.groups.get(id)!.call;
  }

  /** If the function cannot be loaded, each call throws why, and the next batch tries again. */
  async loadCall(id: number): Promise<Call> {
    const group = this.groups.get(id)!;
    try {
      return (group.call = await this.load(group.definition));
    } catch (error) {
      return () => {
        throw error;
      };
    }
  }

  private async load(definition: GroupDefinition): Promise<Call> {
    if (definition.isFutures) return this.loadForFutures(definition);
    const args = this.decode(definition.args) as unknown[];
    const fn = await restoreFunction(this.decode(definition.fn));
    return this.decoding((item) => fn(item, ...args));
  }

  private async loadForFutures(definition: GroupDefinition): Promise<Call> {
    const calling = (fn: Task): Call => this.decoding((args) => fn(...(args as unknown[])));
    const shipped = this.decode(definition.fn) as Payload | Outline | null;
    if (shipped === null) return calling((await import("./command.js")).runCommand as Task);
    if (!("outlined" in shipped)) return calling(await restoreFunction(shipped));
    const close = await restoreOutline(shipped);
    // Each task starts from what was captured, whatever the last one changed.
    const closureOver = (contents: Value, decode: () => unknown): Task =>
      shipped.hasState || isStored(contents)
        ? close(decode())
        : this.reuse(definition, contents, () => close(decode()));
    const [common] = definition.args as Value[];
    if (common !== undefined) {
      const closure = (): Task => closureOver(common, () => this.decode(common));
      return calling(shipped.hasState ? (...args) => closure()(...args) : closure());
    }
    return this.decoding((decoded, item) => {
      const [own, ...args] = decoded as unknown[];
      return closureOver((item as Value[])[0], () => own)(...args);
    });
  }

  /** Calls of one closure meet the same classes and symbols, so that what they cache in the process is found again. */
  private reuse({ group, key, fn }: GroupDefinition, contents: Value, build: () => Task): Task {
    const last = this.closures.get(key);
    const isSame = last !== undefined && isSameValue(last.contents, contents) && isSameValue(last.fn, fn);
    const task = isSame ? last.task : build();
    if (!isSame || last.group !== group) this.closures.set(key, { group, fn, contents, task });
    return task;
  }

  private forget(group: number): void {
    const key = this.groups.get(group)?.definition.key;
    if (key !== undefined && this.closures.get(key)?.group === group) this.closures.delete(key);
    this.groups.delete(group);
  }

  private decoding(call: (decoded: unknown, item: Argument) => unknown): Call {
    return (item) =>
      refersToNothing(item) || totalBytes(item) < LARGE_BYTES
        ? call(this.decode(item), item)
        : this.decodeLarge(item).then((decoded) => call(decoded, item));
  }

  private async decodeLarge(argument: Argument): Promise<unknown> {
    if (isStored(argument)) return deserialize(await this.store.read(argument));
    if (!Array.isArray(argument)) return this.decode(argument);
    const values = [];
    for (const element of argument) values.push(await this.decodeLarge(element));
    return values;
  }

  private decode(argument: Argument): unknown {
    if (typeof argument !== "object") return decodeInline(argument);
    if (Array.isArray(argument)) return argument.map((element) => this.decode(element));
    if (isStored(argument)) return deserialize(this.store.readSync(argument));
    if (isFailure(argument)) throw rebuildThrown(this.decode(argument.error));
    if (!isShared(argument)) return decodeInline(argument as Inline);
    const shared = this.shared.get(argument.shared)!;
    return (shared.decoded ??= { value: this.decode(shared.encoded) }).value;
  }
}
