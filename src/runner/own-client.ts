// A task's own client, from its first use until the task ends. scheduler/core/children.ts has an overview.
import { createRequire } from "node:module";
import type { Client } from "../client/client.js";
import { BatchpoolError } from "../common/errors.js";
import { inheritance } from "../functions/inheritance.js";
import type { ModuleSnapshot } from "../functions/module-snapshot.js";
import type { GroupDefinition } from "../protocol/messages.js";
import type { SchedulerAccess } from "../protocol/pipe/messages.js";
import { excuseRejections } from "./excused-rejections.js";
import { tellWorker } from "./pipe.js";
import type * as Bundle from "./task-client.main.js";

interface ParentPlace {
  group: GroupDefinition;
  batch: number;
  position: number;
}

/** The modules of each group that has been loaded. The children of its tasks run the same versions. */
export const snapshotsByGroup = new WeakMap<GroupDefinition, ModuleSnapshot>();

export class OwnClient {
  readonly client: Client;
  readonly #channel: Bundle.TaskClient["channel"];
  readonly #name: string;
  readonly #task: object;

  constructor(
    task: object,
    { group, batch, position }: ParentPlace,
    { connection, valuesDirectory, worker }: SchedulerAccess,
  ) {
    const { openTaskClient } = createRequire(import.meta.url)("./task-client.cjs") as typeof Bundle;
    inheritance!.snapshot = snapshotsByGroup.get(group);
    const { client, channel } = openTaskClient({
      connection,
      valuesDirectory,
      parent: { worker, batch, position },
      options: { forwardOutput: group.settings.forwardOutput },
      inheritance: inheritance!,
      onCutOff: (cause) => this.#onCutOff(cause),
    });
    this.client = client;
    this.#channel = channel;
    this.#name = group.name;
    this.#task = task;
  }

  /** A task that has failed or was aborted could not await its children, so the user is not told of those. */
  close({ hasReturned }: { hasReturned: boolean }): void {
    if (hasReturned && this.#channel.awaitsChildren) {
      const text =
        `\`${this.#name}\` has returned before all its child tasks had ended, so those are cancelled. ` +
        "Await each child, or cancel those that you do not need.";
      tellWorker({ type: "notice", text });
    }
    this.#channel.cutOff(new BatchpoolError("CLOSED", `The task \`${this.#name}\` has ended, and its client with it.`));
  }

  #onCutOff(cause: Error): void {
    excuseRejections(cause, this.#channel.isWaiting ? this.#task : undefined);
  }
}
