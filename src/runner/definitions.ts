import { MiB } from "../common/units.js";
import type { ClosureTemplate } from "../functions/template.js";
import { restoreFunction, restoreTemplate, type RestoredFunction } from "../functions/restore/restore.js";
import type { Definition, GroupDefinition } from "../protocol/messages.js";
import { deserialize } from "../values/binary.js";
import { decodeInline } from "../values/codec.js";
import { rebuildThrown } from "../values/failure.js";
import type { DirectoryStore } from "../values/store.js";
import {
  isFailure,
  isShared,
  isStored,
  refersToNothing,
  totalBytes,
  type Argument,
  type Inline,
  type Value,
} from "../values/types.js";
import { Closures } from "./closures.js";

/** From this size on, an item's files are read by several threads at once. */
const LARGE_BYTES = 8 * MiB;

/** Runs one task of a group. */
export type Call = (item: Argument) => unknown;

/** The groups and shared values that a runner has been sent. Each is decoded once, when first needed. */
export class Definitions {
  private readonly groups = new Map<number, { definition: GroupDefinition; call?: Call }>();
  private readonly shared = new Map<number, { encoded: Value; decoded?: { value: unknown } }>();
  private readonly closures = new Closures();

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
    switch (definition.kind) {
      case "map":
        return this.loadMap(definition);
      case "calls":
        return this.spreadInto(await restoreFunction(this.decode(definition.fn)));
      case "closures":
        return this.loadClosures(definition);
      case "commands":
        return this.spreadInto((await import("./command.js")).runCommand as RestoredFunction);
    }
  }

  private async loadMap(definition: GroupDefinition): Promise<Call> {
    const args = this.decode(definition.args) as unknown[];
    const fn = await restoreFunction(this.decode(definition.fn));
    const call = (item: unknown): unknown => fn(item, ...args);
    return (item) => this.callWith(item, call);
  }

  private spreadInto(fn: RestoredFunction): Call {
    const call = (args: unknown): unknown => fn(...(args as unknown[]));
    return (item) => this.callWith(item, call);
  }

  private async loadClosures(definition: GroupDefinition): Promise<Call> {
    const outline = this.decode(definition.fn) as ClosureTemplate;
    const close = await restoreTemplate(outline);
    const closureOver = (contents: Value): RestoredFunction => {
      const build = (): RestoredFunction => close(this.decode(contents));
      // Each task starts from what was captured, whatever the last one changed.
      return outline.hasState || isStored(contents) ? build() : this.closures.reuse(definition, contents, build);
    };
    return (item) => {
      const [contents, ...rest] = definition.args.concat(item);
      return this.callWith(rest, (args) => closureOver(contents as Value)(...(args as unknown[])));
    };
  }

  private forget(id: number): void {
    const group = this.groups.get(id);
    if (group !== undefined) this.closures.forget(group.definition);
    this.groups.delete(id);
  }

  private callWith(item: Argument, call: (decoded: unknown) => unknown): unknown {
    const isSmall = refersToNothing(item) || totalBytes(item) < LARGE_BYTES;
    return isSmall ? call(this.decode(item)) : this.decodeLarge(item).then(call);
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
