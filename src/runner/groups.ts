import type { GroupDefinition } from "../protocol/messages.js";
import { holdsCommands } from "../protocol/task-history.js";
import type { ArgumentDecoder, TaskCall } from "./arguments.js";
import { loadCalls } from "./kinds/calls.js";
import { ClosureCache, loadClosures } from "./kinds/closures.js";
import { loadMap } from "./kinds/map.js";
import { loadAsSubmitted } from "./submitted-modules.js";

interface GroupEntry {
  definition: GroupDefinition;
  call?: TaskCall;
}

/** The groups that a runner has been sent. Each one's function is loaded once, for its first batch. */
export class RunnerGroups {
  readonly #decoder: ArgumentDecoder;
  readonly #groups = new Map<number, GroupEntry>();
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

  definitionOf(id: number): GroupDefinition {
    return this.#entry(id).definition;
  }

  /** Gives nothing until `load` has succeeded. */
  loaded(id: number): TaskCall | undefined {
    return this.#groups.get(id)?.call;
  }

  /** Gives "outdated" if this process cannot have the group's modules as they were submitted, and a new one can. */
  async load(id: number): Promise<TaskCall | "outdated"> {
    const group = this.#entry(id);
    const { definition } = group;
    const call = await loadAsSubmitted(definition, this.#decoder, () => this.#loadKind(definition));
    if (call === "outdated") return call;
    group.call = definition.settings.isHeld
      ? (await import("./step.js")).asStep(call, definition, this.#decoder)
      : call;
    return group.call;
  }

  #entry(id: number): GroupEntry {
    const group = this.#groups.get(id);
    if (group === undefined) throw new Error(`Group ${id} is unknown.`);
    return group;
  }

  async #loadKind(definition: GroupDefinition): Promise<TaskCall> {
    switch (holdsCommands(definition) ? "commands" : definition.kind) {
      case "map":
        return loadMap(definition, this.#decoder);
      case "calls":
        return loadCalls(definition, this.#decoder);
      case "closures":
        return loadClosures(definition, this.#decoder, this.#closures);
      case "digests":
        return (await import("./kinds/digests.js")).loadDigests(this.#decoder);
      case "commands": {
        // Imported late, because most runners never run a command.
        const { loadCommands } = await import("./kinds/commands.js");
        return loadCommands(definition, this.#decoder);
      }
    }
  }
}
