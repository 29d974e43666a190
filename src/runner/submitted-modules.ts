// Has a group's tasks run the project's modules as they were submitted. functions/module-snapshot.ts has an overview.
import type { ModuleSnapshot } from "../functions/module-snapshot.js";
import type { Submission } from "../functions/restore/load-snapshot.js";
import type { GroupDefinition } from "../protocol/messages.js";
import type { ArgumentDecoder, TaskCall } from "./arguments.js";
import { snapshotsByGroup } from "./own-client.js";
import { tellWorker } from "./pipe.js";
import { isThenable } from "./task-loop.js";

export async function loadAsSubmitted(
  definition: GroupDefinition,
  decoder: ArgumentDecoder,
  load: () => Promise<TaskCall>,
): Promise<TaskCall | "outdated"> {
  const { group, modules } = definition;
  if (modules === undefined) return load();
  // Imported late, so that a runner whose tasks have no modules of the project leaves Node's loader as it is.
  const { loadWithSnapshot } = await import("../functions/restore/load-snapshot.js");
  const submission: Submission = {
    snapshot: decoder.decode(modules.snapshot) as ModuleSnapshot,
    submittedAt: modules.submittedAt,
    onChanged: (file, runs) => tellWorker({ type: "moduleChanged", group, file, runs }),
  };
  const result = await loadWithSnapshot(submission, load);
  if (result === "outdated") return result;
  snapshotsByGroup.set(definition, result.snapshot);
  return result.afterTask ? followedBy(result.loaded, result.afterTask) : result.loaded;
}

function followedBy(call: TaskCall, afterTask: () => void): TaskCall {
  return (item) => {
    const result = call(item);
    if (isThenable(result)) return Promise.resolve(result).finally(afterTask);
    afterTask();
    return result;
  };
}
