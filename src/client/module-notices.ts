import { notifyOnce } from "../common/notify.js";
import type { ModuleChanged } from "../protocol/worker-messages.js";

/** Every runner that meets the change reports it, and the user hears of it once. */
export function notifyOfChangedModule({ file, runs }: ModuleChanged): void {
  const consequence =
    runs === "submitted"
      ? "They run the version that was submitted."
      : "They load it by a name that could not be foreseen, so some of them run the new version. " +
        "To keep the submitted one, name the module with a plain string.";
  notifyOnce(`${runs} ${file}`, `${file} has changed since tasks that use it were submitted. ${consequence}`);
}
