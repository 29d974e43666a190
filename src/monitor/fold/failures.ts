import type { TaskAttempt } from "../../protocol/task-history.js";
import { ATTEMPT_ENDS } from "../attempt-ends.js";
import type { RecordedError, RecordedTask } from "../record/format.js";
import type { FailureKind } from "../snapshot.js";
import { errorKeyOf } from "./error-key.js";

/** The first ones are kept, since later errors often only follow from those. All are counted. */
export const FAILURE_LIMITS = {
  groupsOfEachKind: 50,
  examplesOfGroup: 20,
  /** Beyond this many in all, a group keeps only its first. */
  examples: 200,
  names: 10,
};
const MIXED = "mixed";

export interface FailureExample {
  number: number;
  at: number;
  /** Its latest line. */
  task: RecordedTask;
  /** The one that went wrong, if it ever ran. */
  attempt?: TaskAttempt;
  error: RecordedError;
}

export interface FailureGroup {
  number: number;
  kind: FailureKind;
  key: string;
  isMixed: boolean;
  tasks: number;
  names: Set<string>;
  /** By task. */
  examples: Map<number, FailureExample>;
}

type Trouble = Omit<FailureExample, "number"> & { kind: FailureKind };

/** The tasks with which something went wrong, grouped by error. A task is in one group at a time. */
export class FailureGroups {
  readonly #groups: Record<FailureKind, Map<string, FailureGroup>> = {
    failed: new Map(),
    dependent: new Map(),
    retried: new Map(),
  };
  /** By task, for those that are being tried again: if they fail for good, they move to another group. */
  readonly #unfinished = new Map<number, FailureGroup>();
  #lastGroupNumber = 0;
  #lastExampleNumber = 0;
  #exampleCount = 0;

  /** Failed, then dependent, then retried. */
  all(): FailureGroup[] {
    return Object.values(this.#groups).flatMap((groups) => [...groups.values()]);
  }

  onTask(task: RecordedTask): void {
    let group = this.#unfinished.get(task.id);
    this.#unfinished.delete(task.id);
    if (group && task.state === "failed") {
      this.#remove(group, task.id);
      group = undefined;
    }
    const trouble = troubleOf(task);
    if (trouble === undefined) return;
    group ??= this.#add(trouble);
    this.#keepExample(group, trouble);
    if (task.state === "waiting" || task.state === "running") this.#unfinished.set(task.id, group);
  }

  #add({ kind, task, error }: Trouble): FailureGroup {
    const groups = this.#groups[kind];
    const ownKey = errorKeyOf(error, task);
    const key = groups.has(ownKey) || groups.size < FAILURE_LIMITS.groupsOfEachKind ? ownKey : MIXED;
    const group = groups.get(key) ?? this.#newGroup(kind, key);
    group.tasks++;
    if (group.names.size < FAILURE_LIMITS.names) group.names.add(task.name);
    return group;
  }

  #newGroup(kind: FailureKind, key: string): FailureGroup {
    this.#lastGroupNumber++;
    const number = this.#lastGroupNumber;
    const group: FailureGroup = {
      number,
      kind,
      key,
      isMixed: key === MIXED,
      tasks: 0,
      names: new Set(),
      examples: new Map(),
    };
    this.#groups[kind].set(key, group);
    return group;
  }

  #keepExample({ examples }: FailureGroup, trouble: Trouble): void {
    const kept = examples.get(trouble.task.id);
    if (kept) {
      kept.task = trouble.task;
      return;
    }
    const room = this.#exampleCount < FAILURE_LIMITS.examples ? FAILURE_LIMITS.examplesOfGroup : 1;
    if (examples.size >= room) return;
    this.#exampleCount++;
    this.#lastExampleNumber++;
    examples.set(trouble.task.id, { ...trouble, number: this.#lastExampleNumber });
  }

  #remove(group: FailureGroup, taskId: number): void {
    group.tasks--;
    if (group.examples.delete(taskId)) this.#exampleCount--;
    if (group.tasks === 0) this.#groups[group.kind].delete(group.key);
  }
}

function troubleOf(task: RecordedTask): Trouble | undefined {
  const { state, at, attempts, error, isDependent } = task;
  if (state === "failed" && error) {
    return { kind: isDependent ? "dependent" : "failed", at, task, attempt: attempts.at(-1), error };
  }
  const attempt = attempts.find(({ end }) => end !== undefined && end !== "done" && end !== "cancelled");
  if (attempt === undefined) return undefined;
  const message = attempt.cause ?? `It ${ATTEMPT_ENDS[attempt.end!]}.`;
  return { kind: "retried", at: attempt.endedAt ?? at, task, attempt, error: { message } };
}
