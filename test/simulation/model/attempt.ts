// Stands for src/worker/batch-run.ts and its runner.
import type { Batch, GroupDefinition, Report } from "../../../src/protocol/messages.js";
import { isShared, isStored, type Argument, type Outcome, type Value } from "../../../src/values/types.js";
import { stop, type Timer } from "../clock.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import type { Slot } from "./slot.js";
import { digest, thrownBy, TIMED_OUT, type TaskRecord } from "./task.js";
import type { ClientState } from "./worker.js";

export class Attempt {
  isStalled = false;
  readonly group: GroupDefinition;
  private readonly world: World;
  private readonly shared = new Map<number, Value | undefined>();
  private startedAt?: number;
  /** The outcomes so far. The task that follows them is running. */
  private readonly journal: Outcome[] = [];
  private running?: TaskRecord;
  private reported = 0;
  private isSealed = false;
  private readonly cancelled: (number | undefined)[] = [];
  private work?: Timer;
  private budget?: Timer;
  private timeout?: Timer;

  constructor(
    readonly batch: Batch,
    client: ClientState,
    private readonly slot: Slot,
  ) {
    const { clock, random } = (this.world = slot.shift.world);
    this.group = client.groups.get(batch.group) ?? violate("protocol", `batch ${batch.batch} has no definition`);
    const startsRunner = batch.needsNewRunner || random.chance(0.1);
    this.work = clock.after(startsRunner ? 40 : 0, () => {
      for (const id of batch.shared) this.shared.set(id, client.shared.get(id));
      this.startedAt = clock.now;
      this.budget = clock.after(batch.budgetMs + 1, () => this.onBudgetSpent());
      this.startTimeout();
      this.runNext();
    });
  }

  cancel(position: number | undefined): void {
    if (this.startedAt === undefined) return this.finish({});
    this.cancelled.push(position);
    if (this.isStalled) this.killIfCancelled();
  }

  cutShort(): void {
    if (this.startedAt === undefined) this.finish({});
    else this.isSealed = true;
  }

  /** From outside. Whatever it runs gets the blame, for nobody can know better. */
  killRunner(): void {
    const running = this.running ?? this.world.tasks[this.read(this.batch.items[0])[0]!];
    if (running !== undefined) running.crashes++;
    this.finish({ crash: { cause: "signal", signal: "SIGKILL", output: "", wasReady: true } });
  }

  salvage(): void {
    if (this.startedAt !== undefined) this.reportJournal();
  }

  abandon(): void {
    [this.work, this.budget, this.timeout].forEach(stop);
  }

  private runNext(): void {
    const values = this.read([this.batch.items[this.journal.length], this.group.args, this.group.fn]);
    const task = (this.running = this.world.tasks[values[0]!]);
    this.work = this.world.clock.after(task?.durationMs ?? 0, () => this.onTaskEnd(task, digest(values)));
  }

  private onTaskEnd(task: TaskRecord | undefined, result: number): void {
    const { clock, values } = this.world;
    const vice = task?.vice !== undefined && task.vice.times-- > 0 ? task.vice.kind : undefined;
    if (vice === "crashes") return this.killRunner();
    if (vice === "kills its worker") return this.slot.shift.worker.exit(false);
    if (vice === "throws") task!.throws++;
    this.journal.push(vice ? { error: thrownBy(task!) } : values.encode(result, task?.hasLargeResult ?? false));

    const busyMs = clock.now - this.startedAt!;
    const mayGoOn = busyMs < this.batch.budgetMs && !this.isSealed;
    if (this.journal.length < this.batch.items.length && mayGoOn) this.runNext();
    else this.finish({ busyMs });
  }

  /** The numbers in an argument. One that the worker does not have is `NaN`. */
  private read(argument: Argument, numbers: number[] = []): number[] {
    if (Array.isArray(argument)) {
      for (const element of argument) this.read(element, numbers);
    } else if (isShared(argument)) {
      this.read(this.shared.get(argument.shared) ?? NaN, numbers);
    } else {
      const isOutOfReach =
        isStored(argument) &&
        this.slot.shift.worker.job.pool.cachesValues &&
        !this.batch.files.some(({ file }) => file === argument.file);
      numbers.push(isOutOfReach ? NaN : this.world.values.decode(argument as Value));
    }
    return numbers;
  }

  private onBudgetSpent(): void {
    this.isStalled = true;
    if (this.batch.items.length > 1) this.reportJournal();
    if (this.reported > 0) this.startTimeout();
    this.slot.onStall();
    this.killIfCancelled();
  }

  private reportJournal(): void {
    const [from, outcomes] = [this.reported, this.journal.slice(this.reported)];
    const returnFrom = (this.reported = this.journal.length) + 1;
    const { batch, isStalled } = this;
    if (isStalled && returnFrom < batch.items.length) this.world.seen.add("batch cut short");
    this.slot.shift.report({ type: "report", batch: batch.batch, from, outcomes, returnFrom, isStalled });
  }

  private startTimeout(): void {
    const { clock } = this.world;
    const { timeoutMs = Infinity } = this.group.settings;
    stop(this.timeout);
    this.timeout = clock.after(timeoutMs, () => {
      if (this.running !== undefined) this.running.throws++;
      this.journal.push({ error: TIMED_OUT });
      this.finish({ busyMs: clock.now - this.startedAt! });
    });
  }

  private killIfCancelled(): void {
    if (!this.cancelled.includes(undefined) && !this.cancelled.includes(this.reported)) return;
    this.world.seen.add("running task cancelled");
    this.finish({ busyMs: this.world.clock.now - this.startedAt! });
  }

  private finish({ busyMs, crash }: Pick<Report, "busyMs" | "crash">): void {
    this.abandon();
    const { batch, reported: from, journal } = this;
    const [outcomes, returnFrom] = [journal.slice(from), journal.length + (crash === undefined ? 0 : 1)];
    this.slot.onFinished({ type: "report", batch: batch.batch, from, outcomes, busyMs, crash, returnFrom });
  }
}
