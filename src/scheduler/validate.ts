// The shapes that peers may send. Anything else ends the peer before it can touch the scheduler's state.
import * as v from "valibot";
import { FRAME_BYTES, MAX_INLINE_BYTES } from "../values/limits.js";
import type { ChunkRequest, FromClient, FromWorker, Hello, Report, UsageReport } from "../protocol/messages.js";
import type { Usage } from "../protocol/usage.js";
import { FILE_NAME } from "../values/store.js";
import type { Argument, Value } from "../values/types.js";
import { ProtocolError } from "./core/state.js";

const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0;

// Values come by the million, so their guards are plain functions.
function isValue(value: unknown): boolean {
  if (typeof value !== "object") return typeof value !== "bigint";
  if (value === null) return true;
  if (value instanceof Uint8Array) return value.length <= 64 * MAX_INLINE_BYTES;
  const { file, sizes } = value as Record<string, unknown>;
  return (
    hasKeys(value, 2) &&
    typeof file === "string" &&
    FILE_NAME.test(file) &&
    Array.isArray(sizes) &&
    sizes.every(isCount)
  );
}

const hasKeys = (value: object, count: number): boolean => !Array.isArray(value) && Object.keys(value).length === count;

function isOutcome(value: unknown): boolean {
  return (
    isValue(value) ||
    ("error" in (value as object) && hasKeys(value as object, 1) && isValue((value as { error: unknown }).error))
  );
}

function isArgument(value: unknown, depth = 0): boolean {
  if (Array.isArray(value)) return depth < 2 && value.every((element) => isArgument(element, depth + 1));
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return isValue(value);
  const { shared, group, index } = value as Record<string, unknown>;
  return (
    isOutcome(value) || (hasKeys(value, 1) ? isCount(shared) : hasKeys(value, 2) && isCount(group) && isCount(index))
  );
}

const listOf = <T>(guard: (element: unknown) => boolean): v.GenericSchema<T[]> =>
  v.custom<T[]>((list) => Array.isArray(list) && list.every((element) => guard(element)));

const count = v.custom<number>(isCount);
const positive = v.pipe(count, v.minValue(1));
const amount = v.pipe(v.number(), v.minValue(0));
const amounts = v.record(v.string(), amount);
const value = v.custom<Value>(isValue);
const bytes = v.instance(Uint8Array);
const file = v.pipe(v.string(), v.regex(FILE_NAME));
const resources = { memoryBytes: count, gpus: count, resources: v.record(v.string(), count) };
const message = <Type extends string, Entries extends v.ObjectEntries>(
  type: Type,
  entries: Entries,
): v.ObjectSchema<{ type: v.LiteralSchema<Type, undefined> } & Entries, undefined> =>
  v.object({ type: v.literal(type), ...entries });

const chunkRequests = [
  message("read", { request: count, file, offset: count, size: v.pipe(count, v.maxValue(FRAME_BYTES)) }),
  message("write", { request: count, file, offset: count, data: bytes }),
];

const hello = [
  message("question", { question: v.string() }),
  message("client", { version: v.string(), cwd: v.string(), nodeFlags: v.array(v.string()) }),
  message("worker", {
    version: v.string(),
    jobId: v.optional(v.string()),
    pool: v.optional(v.string()),
    host: v.string(),
    address: v.string(),
    resources: v.object({ cores: positive, processes: positive, ...resources }),
    leftMs: v.number(),
    ageMs: amount,
    cachesValues: v.boolean(),
  }),
];

const fromClient = [
  message("define", {
    group: count,
    name: v.string(),
    key: v.string(),
    fn: value,
    args: listOf<Argument>(isArgument),
    kind: v.picklist(["map", "calls", "closures", "commands"]),
    settings: v.object({
      need: v.object({ cores: v.optional(positive), ...resources }),
      retries: count,
      timeoutMs: v.optional(amount),
      durationMs: v.optional(amount),
      forwardOutput: v.boolean(),
    }),
  }),
  message("submit", {
    group: count,
    firstIndex: count,
    priority: v.pipe(v.number(), v.finite()),
    items: listOf<Argument>(isArgument),
  }),
  message("cancel", { group: count, index: count }),
  message("received", { group: count, indices: listOf<number>(isCount) }),
  message("finish", { group: count }),
  message("share", { shared: count, value }),
  message("release", { shared: count }),
  ...chunkRequests,
];

const fromWorker = [
  message("output", { client: count, stream: v.picklist(["stdout", "stderr"]), data: bytes }),
  message("usage", { usage: v.custom<Usage>((usage) => v.is(amounts, usage)) }),
  message("leaving", { reason: v.picklist(["walltime", "signal"]) }),
  ...chunkRequests,
];

function checker<Message>(
  schemas: (v.GenericSchema<unknown, Message> & { entries: { type: { literal: string } } })[],
): (input: unknown) => Message {
  const byType = new Map<unknown, v.GenericSchema<unknown, Message>>(
    schemas.map((schema) => [schema.entries.type.literal, schema]),
  );
  return (input) => {
    const schema = byType.get((input as { type?: unknown } | null | undefined)?.type);
    if (schema === undefined) throw new ProtocolError("a message of an unexpected type");
    const result = v.safeParse(schema, input, { abortEarly: true });
    if (!result.success) throw new ProtocolError(`a message with a wrong \`${v.getDotPath(result.issues[0])}\``);
    return result.output;
  };
}

export const checkHello = checker<Hello>(hello);
export const checkFromClient = checker<FromClient | ChunkRequest>(fromClient);
const checkOtherFromWorker = checker<FromWorker | ChunkRequest | UsageReport>(fromWorker);

export function checkFromWorker(input: unknown): FromWorker | ChunkRequest | UsageReport {
  if ((input as { type?: unknown } | null | undefined)?.type !== "report") return checkOtherFromWorker(input);
  const wrong = wrongFieldOfReport(input as Record<string, unknown>);
  if (wrong !== undefined) throw new ProtocolError(`a message with a wrong \`${wrong}\``);
  return input as Report;
}

/** Without a schema, since every lone task has a report. */
function wrongFieldOfReport(report: Record<string, unknown>): keyof Report | undefined {
  const { batch, from, outcomes, busyMs = 0, crash = {}, returnFrom = 0, isStalled = false } = report;
  if (!isCount(batch)) return "batch";
  if (!isCount(from)) return "from";
  if (!Array.isArray(outcomes) || !(outcomes.every(Number.isFinite) || outcomes.every(isOutcome))) return "outcomes";
  if (typeof busyMs !== "number" || !(busyMs >= 0)) return "busyMs";
  if (typeof crash !== "object" || crash === null) return "crash";
  if (!isCount(returnFrom)) return "returnFrom";
  return typeof isStalled === "boolean" ? undefined : "isStalled";
}
