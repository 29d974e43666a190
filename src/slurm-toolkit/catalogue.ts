// A list of partitions that a user has saved or written, to check requests against without asking Slurm.
import { readFile } from "node:fs/promises";
import * as v from "valibot";
import { invalidOption, messageOf } from "../common/errors.js";
import { closest, flag, parseOptions, text } from "../common/options.js";
import { expandHome } from "../common/paths.js";
import type { PartitionLimits } from "./fit.js";

const limit = v.nullish(
  v.pipe(v.number("Use a number, or null for no limit."), v.minValue(0, "It cannot be negative.")),
);
const amount = v.number("Use a number.");
const GPUS = withOnlyTheseFields({ type: v.nullable(text), total: amount }, "Use { type, total }.");
const NODE_TYPE = withOnlyTheseFields(
  { nodes: amount, cpus: amount, memoryBytes: amount, gpus: v.array(GPUS, "Use an array.") },
  "A node type has `nodes`, `cpus`, `memoryBytes` and `gpus`.",
);
const PARTITION = withOnlyTheseFields(
  {
    cluster: v.nullish(v.string("Use a string.")),
    name: text,
    isDefault: v.nullish(flag),
    state: v.nullish(v.string('Use a string, such as "up".')),
    nodes: limit,
    cpusPerNode: limit,
    memoryBytes: limit,
    gpusPerNode: limit,
    timeLimitSeconds: limit,
    minNodesPerJob: limit,
    maxNodesPerJob: limit,
    nodeTypes: v.nullish(v.array(NODE_TYPE, "Use an array, or leave it out.")),
  } satisfies Record<keyof PartitionLimits, v.GenericSchema>,
  "Each partition is an object with a `name`.",
);
const CATALOGUE = v.array(PARTITION, "Use an array of partitions, as listPartitions() gives.");

export function checkCatalogue(partitions: unknown): asserts partitions is PartitionLimits[] {
  parseOptions({ partitions: CATALOGUE }, { partitions });
}

export async function readCatalogue(path: string): Promise<PartitionLimits[]> {
  const fix = "Name a JSON file in UTF-8, as `partitions --json` prints";
  let partitions: unknown;
  try {
    partitions = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(await readFile(expandHome(path))));
  } catch (error) {
    throw invalidOption("--partitions", path, `${fix}: ${messageOf(error)}`);
  }
  checkCatalogue(partitions);
  if (partitions.length === 0) throw invalidOption("--partitions", path, `It lists no partition. ${fix}.`);
  return partitions;
}

/** A limit under a name that we do not know would go unchecked, and the request would seem to fit. */
function withOnlyTheseFields(fields: v.ObjectEntries, message: string): v.GenericSchema {
  const known = Object.keys(fields);
  const unknownIn = (object: object): string[] => Object.keys(object).filter((key) => !known.includes(key));
  const withGuess = (key: string): string => {
    const likely = key.length <= 40 ? closest(key, known) : undefined;
    return likely ? `\`${key}\` (did you mean \`${likely}\`?)` : `\`${key}\``;
  };
  const complaint = (object: object): string => {
    const unknown = unknownIn(object).slice(0, 20).map(withGuess);
    return `These fields are unknown: ${unknown.join(", ")}. The fields are: ${known.join(", ")}.`;
  };
  return v.pipe(
    v.looseObject(fields, message),
    v.check(
      (object) => unknownIn(object).length === 0,
      ({ input }) => complaint(input),
    ),
  );
}
