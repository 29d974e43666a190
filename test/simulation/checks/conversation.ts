// What holds of the messages that tasks send, and of the states that they save.
import type { Batch } from "../../../src/protocol/messages.js";
import type { Value } from "../../../src/values/types.js";
import { stepOf, type TaskRecord } from "../model/task.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

/** A later run may repeat steps, but no message overtakes another, is left out, or comes after the outcome. */
export function checkMessage({ values, seen }: World, task: TaskRecord, value: Value): void {
  const number = values.decode(value);
  const { lastMessage = 0 } = task;
  if (task.settled !== undefined) violate("conversation", `a message of task ${task.id} came after its outcome`);
  const isNext = number > lastMessage && stepOf(number) <= stepOf(lastMessage) + 1;
  if (!isNext) violate("conversation", `task ${task.id} sent ${number} after ${lastMessage}`);
  task.lastMessage = number;
  seen.add("message delivered");
}

/** The task has given its result. */
export function checkAllMessagesCame({ id, talk, lastMessage = 0 }: TaskRecord): void {
  if (talk?.sends && stepOf(lastMessage) !== talk.steps) violate("conversation", `task ${id} lost its last message`);
}

/** A task is sent out with a state that is no older than the last one that it was told had been kept. */
export function checkResumedStates(
  { server, values, seen }: World,
  { group, details, batch }: Batch,
  worker: number,
): void {
  const ranges = server.core.state.workers.get(worker)?.batches.get(batch)?.ranges ?? [];
  const indices = ranges.flatMap(({ index, size }) => Array.from({ length: size }, (_, nth) => index + nth));
  indices.forEach((index, position) => {
    const { id, keptStep = 0 } = server.recordOf(group, index);
    const state = details?.[position]?.state;
    const step = state === undefined ? 0 : values.decode(state);
    if (!(step >= keptStep)) violate("conversation", `task ${id} resumes from step ${step}, and had saved ${keptStep}`);
    if (step > 0) seen.add("task resumed");
  });
}
