// What the scheduler tells the run's record, against what its clients submit and are given.
import type { FromClient, Settled } from "../../../src/protocol/messages.js";
import { NOTABLE_TASK_MS, type TaskNews } from "../../../src/protocol/task-history.js";
import { isFailure } from "../../../src/values/types.js";
import type { TaskRecord } from "../model/task.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";

export class RecordChecks {
  private submitted = 0;
  private failed = 0;
  /** The last line of each task that has ended, by its group and index. */
  private readonly lastLines = new Map<string, TaskNews>();
  private readonly ids = new Set<number>();

  constructor(private readonly world: World) {}

  onClientMessage(message: FromClient): void {
    if (message.type === "submit") this.submitted += message.items.length;
  }

  onDecided(): void {
    const { core } = this.world.server;
    core.noteRunningTasks(this.world.clock.now);
    for (const line of core.takeHistory().tasks) this.onLine(line);
    const { tasks } = core.progress();
    const counted = Object.values(tasks).reduce((sum, count) => sum + count);
    if (counted !== this.submitted || Math.min(...Object.values(tasks)) < 0 || tasks.failed !== this.failed) {
      violate("record", `${JSON.stringify(tasks)} for ${this.submitted} tasks, and ${this.failed} lines of failures`);
    }
  }

  onSettled({ group, indices, outcomes }: Settled): void {
    for (const [at, index] of indices.entries()) {
      const line = this.lastLines.get(`${group} ${index}`);
      const task = this.world.server.recordOf(group, index);
      // It may count as cancelled too.
      if (needsCancelledTask(task)) continue;
      const { id, durationMs, talk } = task;
      const state = isFailure(outcomes[at]) ? "failed" : "done";
      // A task that resumes from a saved state may have little left to do.
      const isOnlyCounted = state === "done" && (durationMs < NOTABLE_TASK_MS + 1 || talk?.saves);
      if (line ? line.state !== state : !isOnlyCounted) violate("record", `task ${id} is ${state}, not ${line?.state}`);
      const end = line?.attempts.at(-1)?.end;
      if (line?.state === "done" && end !== "done") violate("record", `task ${id} is done, and its attempt ${end}`);
    }
  }

  private onLine(line: TaskNews): void {
    const { id, group, index, state, attempts } = line;
    const key = `${group.group} ${index}`;
    if (this.lastLines.has(key) || this.ids.has(id)) violate("record", `${key} has a line after its last`);
    if (attempts.some(({ number }, at) => at > 0 && number <= attempts[at - 1]!.number)) {
      violate("record", `the attempts of ${key} are ${attempts.map(({ number }) => number).join()}`);
    }
    if (state === "running" || state === "waiting") return;
    this.lastLines.set(key, line);
    this.ids.add(id);
    if (state === "failed") this.failed++;
  }
}

function needsCancelledTask({ dependencies }: TaskRecord): boolean {
  return dependencies.some((task) => task.isCancelled || needsCancelledTask(task));
}
