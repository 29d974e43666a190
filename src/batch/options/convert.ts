// Turns checked options into what a batch system's adapter takes.
import { invalidOption } from "../../common/errors.js";
import { ALL_OPTIONS } from "../registry.js";
import type { JobRequest, SystemSettings } from "../system.js";
import type { QueueOptions } from "./interfaces.js";
import type { OptionRow } from "./row.js";

/** What a pool's job, a master job or a stage's job asks for. It has only the fields that the options set. */
export function toJobRequest(settings: QueueOptions): Partial<JobRequest> {
  const { queue, partition } = settings;
  if (queue !== undefined && partition !== undefined && queue !== partition) {
    throw invalidOption(
      "partition",
      partition,
      `It is another name for \`queue\`, which is "${queue}". Give only one.`,
    );
  }
  return collectValues(settings, (row) => row.requestField);
}

export function toSystemSettings(settings: object): SystemSettings {
  return collectValues(settings, (row) => row.systemSetting);
}

/** The value of each option that is set, under the name that its row gives it. */
function collectValues(settings: object, nameIn: (row: OptionRow) => string | undefined): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [option, row] of Object.entries<OptionRow>(ALL_OPTIONS)) {
    const name = nameIn(row);
    const value = (settings as Record<string, unknown>)[option];
    if (name === undefined || value === undefined) continue;
    // An empty string means none. Its field is present, so that it replaces a value that it is laid over.
    values[name] = value === "" ? undefined : value;
  }
  return values;
}
