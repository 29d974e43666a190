import type { BatchSystem, SystemSettings } from "../batch/system.js";
import { describeCustomSystem } from "../batch/systems/custom/description.js";
import { invalidOption } from "../common/errors.js";
import { BatchCluster } from "./batch-cluster.js";
import type { BatchClusterOptions } from "../batch/options/interfaces.js";

/** Workers in jobs of a batch system whose adapter the site has written. */
export class CustomCluster extends BatchCluster {
  constructor(createSystem: (settings: SystemSettings) => BatchSystem, options: BatchClusterOptions = {}) {
    if (typeof createSystem !== "function") {
      throw invalidOption("createSystem", createSystem, "Pass a function that makes a BatchSystem from its settings.");
    }
    super(describeCustomSystem(createSystem), options);
  }
}
