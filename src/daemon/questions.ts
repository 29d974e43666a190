// The questions that a daemon answers. A question travels as JSON text. A daemon may be of an earlier release than its
// asker, so no field may change its meaning, and a new one must be optional.
import * as v from "valibot";
import { BatchpoolError, show } from "../common/errors.js";
import { askScheduler } from "../protocol/ask.js";

// Of a job and a worker, these name only what `batchpool status` prints. `--json` passes on all that the daemon sent.
const job = v.object({
  id: v.string(),
  state: v.string(),
  reason: v.optional(v.string()),
  expectedStartAt: v.optional(v.number()),
  logPath: v.optional(v.string()),
});

const worker = v.object({
  id: v.string(),
  jobId: v.optional(v.string()),
  host: v.string(),
  resources: v.object({ cores: v.number(), processes: v.number(), memoryBytes: v.number(), gpus: v.number() }),
  endsAt: v.number(),
  running: v.number(),
  draining: v.boolean(),
});

const status = v.object({
  host: v.string(),
  pid: v.number(),
  version: v.string(),
  startedAt: v.number(),
  connectionFile: v.string(),
  /** Absent if it runs in the foreground. */
  logPath: v.optional(v.string()),
  workersFrom: v.string(),
  idleTimeoutMs: v.number(),
  /** How soon it ends, while it has no client and no task. */
  endsInMs: v.optional(v.number()),
  /** Why it submits no more jobs. The next `ensureScheduler` makes it try again. */
  failure: v.optional(v.string()),
  clients: v.number(),
  tasks: v.object({ running: v.number(), waiting: v.number(), completed: v.number(), failed: v.number() }),
  jobs: v.array(job),
  workers: v.array(worker),
});

/** For each `type` of question: its other fields, and its answer. */
const QUESTIONS = {
  /** A client is about to connect. */
  use: { fields: v.object({ idleTimeoutMs: v.optional(v.number()) }), answer: v.null() },
  status: { fields: v.object({}), answer: status },
  /** Starts the dashboard, unless it runs already. */
  dashboard: { fields: v.object({}), answer: v.object({ ...status.entries, dashboardUrl: v.string() }) },
};

export type QuestionType = keyof typeof QUESTIONS;
type FieldsOf<Type extends QuestionType> = v.InferOutput<(typeof QUESTIONS)[Type]["fields"]>;
export type DaemonQuestion<Type extends QuestionType> = { [Each in Type]: { type: Each } & FieldsOf<Each> }[Type];
export type DaemonAnswer<Type extends QuestionType> = v.InferOutput<(typeof QUESTIONS)[Type]["answer"]>;
export type SchedulerStatus = DaemonAnswer<"status">;

export type QuestionHandlers = {
  [Type in QuestionType]: (fields: FieldsOf<Type>) => DaemonAnswer<Type> | Promise<DaemonAnswer<Type>>;
};

const anyQuestion = v.looseObject({ type: v.picklist(Object.keys(QUESTIONS) as QuestionType[]) });

/** The asker's side. Fields of the answer that this version does not know are kept. */
export async function askDaemon<Type extends QuestionType>(
  connectionFile: string,
  question: DaemonQuestion<Type>,
): Promise<DaemonAnswer<Type>> {
  const answer = await askScheduler(connectionFile, JSON.stringify(question));
  const { issues } = v.safeParse(QUESTIONS[question.type].answer, answer);
  if (issues === undefined) return answer as DaemonAnswer<Type>;
  const [issue] = issues;
  throw new BatchpoolError(
    "VERSION_MISMATCH",
    `The scheduler's answer cannot be read: \`${v.getDotPath(issue) ?? question.type}\` is ${show(issue.input)}. ` +
      "Ask with the version of batchpool that it runs.",
  );
}

/** The daemon's side. The asker gets the message of whatever this throws. */
export function answerQuestion(text: string, handlers: QuestionHandlers): unknown {
  const question: unknown = JSON.parse(text);
  if (!v.is(anyQuestion, question)) throw new Error(`It does not know the question ${show(question)}.`);
  const fields = v.parse(QUESTIONS[question.type].fields, question);
  return handlers[question.type](fields);
}
