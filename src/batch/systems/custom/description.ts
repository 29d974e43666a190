import type { SystemDescription } from "../../description.js";
import type { BatchSystem, SystemSettings } from "../../system.js";
import { SLURM } from "../slurm/description.js";
import { checkAdapter } from "./check.js";

/**
 * A system whose adapter a site has written. Such an adapter often wraps Slurm, so it gets those of Slurm's facts
 * that only recognise Slurm's words: on any other system they match nothing, or the same thing.
 */
export function describeCustomSystem(createAdapter: (settings: SystemSettings) => BatchSystem): SystemDescription {
  return {
    title: "This batch system",
    createAdapter: (settings) => checkAdapter(createAdapter(settings)),
    // A job has the cores that it asked for. In a Slurm job this is empty, and the worker reads Slurm's variables.
    granted: ({ request }) => ({ cores: `$([ -n "\${SLURM_JOB_ID-}" ] || echo ${request.cores ?? 1})` }),
    gpuRequest: SLURM.gpuRequest,
    isOnlyForWorkers: (setting) => SLURM.isOnlyForWorkers(setting) || /^request_/i.test(setting.option),
    overlayRequest: SLURM.overlayRequest,
    outcomeInLog: SLURM.outcomeInLog,
  };
}
