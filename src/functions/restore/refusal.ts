import { BatchpoolError } from "../../common/errors.js";

/** Both ways of loading a module end here: `require` in modules.ts, and `import` in the thread of the hooks. */
export function refuseDriver(file: string): never {
  throw new BatchpoolError(
    "NOT_SERIALIZABLE",
    `A task tried to load ${file}, the driver's own script, which is never run on a worker. ` +
      "Move what the task needs from it to another module.",
  );
}
