import type { GroupDefinition } from "../protocol/messages.js";
import type { ArgumentDecoder, TaskCall } from "./arguments.js";
import { loadCalls } from "./kinds/calls.js";
import { ClosureCache, loadClosures } from "./kinds/closures.js";
import { loadMap } from "./kinds/map.js";

/** The groups that a runner has been sent. Each one's function is loaded once, for its first batch. */
export class RunnerGroups {
  readonly #decoder: ArgumentDecoder;
  readonly #groups = new Map<number, { definition: GroupDefinition; call?: TaskCall }>();
  readonly #closures = new ClosureCache();

  constructor(decoder: ArgumentDecoder) {
    this.#decoder = decoder;
  }

  define(definition: GroupDefinition): void {
    this.#groups.set(definition.group, { definition });
  }

  forget(id: number): void {
    const group = this.#groups.get(id);
    if (group !== undefined) this.#closures.forget(group.definition);
    this.#groups.delete(id);
  }

  /** Gives nothing until `load` has succeeded. */
  loaded(id: number): TaskCall | undefined {
    return this.#groups.get(id)?.call;
  }

  async load(id: number): Promise<TaskCall> {
    const group = this.#groups.get(id);
    if (group === undefined) throw new Error(`Group ${id} is unknown.`);
    group.call = await this.#loadKind(group.definition);
    return group.call;
  }

  async #loadKind(definition: GroupDefinition): Promise<TaskCall> {
    switch (definition.kind) {
      case "map":
        return loadMap(definition, this.#decoder);
      case "calls":
        return loadCalls(definition, this.#decoder);
      case "closures":
        return loadClosures(definition, this.#decoder, this.#closures);
      case "commands": {
        // Imported late, because it needs execa, and most runners never run a command.
        const { loadCommands } = await import("./kinds/commands.js");
        return loadCommands(this.#decoder);
      }
    }
  }
}
