// A script that submits whatever comes into its head, and speaks as src/client does.
import type { FromClient, ParentTask, TaskMessage, TaskSettings, ToClient } from "../../../src/protocol/messages.js";
import { letsParentGoOn } from "../../../src/protocol/parent-waits.js";
import { isFailure, isStored, type Argument, type Outcome, type Value } from "../../../src/values/types.js";
import { checkMessage } from "../checks/conversation.js";
import { checkOutcome } from "../checks/outcome.js";
import { violate } from "../violation.js";
import type { World } from "../world.js";
import { Pipe } from "./pipe.js";
import { drawBehaviour, drawItemSettings, drawRoutine, drawSettings, type Routine } from "./routines.js";
import { digest, type TaskRecord } from "./task.js";

const CANCELLED = { error: '"cancelled"' };

interface Group {
  id: number;
  routine: Routine;
  settings: TaskSettings;
  isFutures: boolean;
  /** What its `args` and `fn` stand for. */
  constants: number[];
  tasks: TaskRecord[];
}

/** The task whose own client this is. */
export interface Owner {
  place: ParentTask;
  client: Client;
  bytes(): number;
  /** The task has been told something, and so runs for a moment. `isOver` if it has nothing left to wait for. */
  goOn(isOver: boolean): void;
}

export class Client {
  readonly id: number;
  readonly root: Client;
  readonly depth: number;
  /** Tasks that have neither settled nor been cancelled. */
  readonly open = new Set<TaskRecord>();
  private readonly up: Pipe<FromClient>;
  private readonly down: Pipe<ToClient>;
  private readonly routines: Routine[];
  private readonly groups = new Map<number, Group>();
  private readonly shared = new Map<number, number>();
  private readonly futures: TaskRecord[] = [];
  private serial: number;
  private heard = 0;

  constructor(
    private readonly world: World,
    private readonly owner?: Owner,
  ) {
    const { server, random } = world;
    this.id = server.nextPeerId();
    this.root = owner?.client.root ?? this;
    this.depth = owner ? owner.client.depth + 1 : 0;
    // Numbers of groups differ between clients only so that a task's record can be found by them.
    this.serial = this.id * 1000;
    this.routines = Array.from({ length: random.integer(1, 3) }, (_, index) => drawRoutine(world, index, this.depth));
    this.up = new Pipe(world, (messages) => server.fromClient(this.id, messages));
    this.down = new Pipe(world, (messages) => messages.forEach((message) => this.onMessage(message)));
    world.everyClient.set(this.id, this);
    if (owner !== undefined) {
      this.up.then(() => server.admitClient(this.id, this.down, owner.place));
      return;
    }
    world.clients.add(this);
    server.admitClient(this.id, this.down);
  }

  /** Submits a few children for its owner, and waits for them. */
  submitChildren(): void {
    const { random, seen } = this.world;
    if (random.chance(0.2)) this.scatter();
    for (let groups = random.integer(1, 2); groups > 0; groups--) {
      const group = this.define(random.chance(0.6));
      const isFlood = !group.isFutures && !group.routine.hasChildren && group.routine.typicalMs < 25;
      this.submit(group, Math.floor(random.spread(1, isFlood ? 30 : 3)));
    }
    seen.add(`children at depth ${this.depth}`);
    this.sayItWaits();
  }

  private sayItWaits(): void {
    this.up.send([{ type: "parentWaits", heard: this.heard, bytes: this.owner!.bytes() }]);
  }

  step(): void {
    const { clock, clients, random, scenario } = this.world;
    if (random.chance(scenario.odds.cancellation)) return this.cancelSomething();
    const roll = random.next();
    if (roll < 0.1) return this.scatter();
    if (roll < 0.15) return this.release(random.pick([...this.shared.keys()]));
    const group = (random.chance(0.4) && random.pick([...this.groups.values()])) || this.define(roll < 0.65);
    const isFlood = !group.isFutures && !group.routine.hasChildren && group.routine.typicalMs < 25;
    this.submit(group, Math.floor(random.spread(1, isFlood ? 80 : group.isFutures ? 4 : 10)));
    // A batch of short tasks is soon over, so few of the other cancellations meet one.
    if (isFlood && scenario.odds.cancellation > 0) {
      clock.after(random.spread(1, 100), () => clients.has(this) && this.cancelSomething());
    }
  }

  /** Lets go of everything, and stays connected. */
  tidyUp(): void {
    for (const group of this.groups.values()) this.finish(group);
    for (const id of this.shared.keys()) this.release(id);
  }

  disconnect(): void {
    this.down.isCut = true;
    this.world.clients.delete(this);
    this.up.then(() => this.world.server.onGone(this.id));
  }

  private define(isFutures: boolean): Group {
    const { random } = this.world;
    const routine = random.pick(this.routines);
    const settings = drawSettings(this.world, routine);
    const constants: number[] = [];
    const args = !isFutures && random.chance(0.4) ? [this.constant(constants)] : [];
    constants.push(random.integer(0, 99));
    const id = ++this.serial;
    const fn = this.encode(constants.at(-1)!);
    const group = { id, routine, settings, isFutures, constants, tasks: [] };
    this.groups.set(id, group);
    const kind = isFutures ? "calls" : "map";
    this.up.send([{ type: "define", group: id, name: routine.name, key: routine.name, kind, fn, args, settings }]);
    return group;
  }

  private submit(group: Group, count: number): void {
    const { random, scenario } = this.world;
    if (!random.chance(scenario.odds.ownSettings)) return this.submitAlike(group, count, undefined);
    if (count < 10) {
      const { need, timeoutMs, durationMs } = drawSettings(this.world, group.routine);
      return this.submitAlike(group, count, { ...group.settings, need, timeoutMs, durationMs });
    }
    for (let nth = 0; nth < count; nth++) {
      this.submitAlike(group, 1, drawItemSettings(this.world, group.settings, group.routine));
    }
  }

  private submitAlike(group: Group, count: number, settings: TaskSettings | undefined): void {
    const firstIndex = group.tasks.length;
    const items = Array.from({ length: count }, () => this.addTask(group, settings ?? group.settings, count < 10));
    const priority = this.world.random.pick([0, 0, 0, 1, -1]);
    this.up.send([{ type: "submit", group: group.id, firstIndex, priority, items, settings }]);
  }

  private addTask(group: Group, settings: TaskSettings, mayDepend: boolean): Argument {
    const { random, tasks } = this.world;
    const id = tasks.length;
    const values = [id];
    const dependencies: TaskRecord[] = [];
    const argument = (): Argument => {
      if (this.futures.length === 0 || random.chance(0.3)) return this.constant(values);
      const dependency = random.pick(this.futures.slice(-6));
      dependencies.push(dependency);
      values.push(dependency.expected);
      return this.referTo(dependency);
    };
    const isPlain = !group.isFutures && !(mayDepend && random.chance(0.2));
    const rest = isPlain ? [] : random.pick([() => [], () => [argument()], () => [[argument(), argument()]]])();
    const task: TaskRecord = {
      id,
      group: group.id,
      index: group.tasks.length,
      settings,
      dependencies,
      expected: digest([...values, ...group.constants]),
      throws: 0,
      crashes: 0,
      vanishings: 0,
      memoryKills: 0,
      endedJobs: 0,
      isCancelled: false,
      settled: undefined,
      ...drawBehaviour(this.world, group.routine),
    };
    this.world.log?.(`task ${id}`, {
      durationMs: task.durationMs,
      vice: task.vice,
      hunger: task.hunger,
      talk: task.talk,
    });
    tasks.push(task);
    group.tasks.push(task);
    if (group.isFutures) this.futures.push(task);
    this.open.add(task);
    return isPlain ? this.encode(id) : [id, ...rest];
  }

  /** A future that has settled here may be unknown to the scheduler by now, so its outcome is sent instead. */
  private referTo({ group, index, settled, isCancelled, expected }: TaskRecord): Argument {
    if (isCancelled) return CANCELLED;
    if (settled === undefined) return { group, index };
    return isFailure(settled.outcome) ? settled.outcome : this.encode(expected);
  }

  private constant(values: number[]): Argument {
    const { random } = this.world;
    const shared = random.chance(0.7) ? random.pick([...this.shared.keys()]) : undefined;
    values.push(shared === undefined ? random.integer(0, 99) : this.shared.get(shared)!);
    return shared === undefined ? this.encode(values.at(-1)!) : { shared };
  }

  private encode(value: number): Value {
    const { values, random, scenario } = this.world;
    return values.encode(value, random.chance(scenario.odds.largeValue));
  }

  private scatter(): void {
    const shared = ++this.serial;
    const value = this.world.random.integer(100, 999);
    this.shared.set(shared, value);
    this.up.send([{ type: "share", shared, value: this.encode(value) }]);
  }

  private release(shared: number | undefined): void {
    if (shared !== undefined && this.shared.delete(shared)) this.up.send([{ type: "release", shared }]);
  }

  private cancelSomething(): void {
    const { random } = this.world;
    const task = random.pick([...this.open]);
    if (task === undefined) return;
    if (random.chance(0.3)) return this.finish(this.groups.get(task.group)!);
    this.open.delete(task);
    task.isCancelled = true;
    this.up.send([{ type: "cancel", group: task.group, index: task.index }]);
  }

  private finish({ id, tasks }: Group): void {
    for (const task of tasks) {
      if (this.open.has(task)) task.isCancelled = true;
      this.open.delete(task);
    }
    this.groups.delete(id);
    this.up.send([{ type: "finish", group: id }]);
  }

  private onMessage(message: ToClient): void {
    if (this.down.isCut) return;
    this.take(message);
    if (this.owner === undefined || !letsParentGoOn(message)) return;
    const { random, scenario } = this.world;
    this.heard++;
    if (random.chance(scenario.odds.cancellation)) this.cancelSomething();
    this.owner.goOn(this.open.size === 0);
    if (this.open.size > 0) this.sayItWaits();
  }

  private take(message: ToClient): void {
    if (message.type === "closed") this.world.seen.add("children cancelled with their parent");
    if (message.type === "message") return this.onTaskMessage(message);
    if (message.type === "notice") this.world.seen.add("throttling told");
    if (message.type !== "settled") return;
    const group = this.groups.get(message.group);
    if (group === undefined) return;
    const { indices, outcomes } = message;
    indices.forEach((index, at) => this.onSettled(group.tasks[index]!, outcomes[at]));
    const received = indices.filter((_, at) => group.isFutures || isStored(outcomes[at]));
    if (received.length > 0) this.up.send([{ type: "received", group: group.id, indices: received }]);
  }

  private onTaskMessage({ id, group, index, value }: TaskMessage): void {
    const { clock, random, server } = this.world;
    checkMessage(this.world, server.recordOf(group, index), value as Value);
    clock.after(
      random.spread(0.1, 1000),
      () => !this.down.isCut && this.up.send([{ type: "messagesTaken", ids: [id] }]),
    );
  }

  private onSettled(task: TaskRecord, outcome: Outcome): void {
    if (task.settled !== undefined) violate("outcome", `task ${task.id} settled twice`);
    task.settled = { outcome };
    if (task.isCancelled) return;
    checkOutcome(this.world, task, outcome);
    this.open.delete(task);
    this.world.progressAt = this.world.clock.now;
  }
}
