// Neighbours in a map usually share one fate, so one `Task` leads many. They wait, travel and settle with it, and get
// objects of their own only when something happens to one of them that does not happen to all.
import { isSelfContained, type Outcome } from "../../values/types.js";
import { Task, type BatchState, type Group, type State } from "./state.js";

/** Itself and its followers. */
export const headcount = ({ followers }: Task): number =>
  followers === undefined ? 1 : 1 + followers.to - followers.from;

/** Leaves a waiting task at most `kept` followers. The others wait behind a leader of their own. */
export function splitOff(leader: Task, kept: number): void {
  const { followers } = leader;
  if (followers === undefined || followers.from + kept >= followers.to) return;
  const [next, { items, from, to }] = [promote(leader, kept), followers];
  if (from + kept + 1 < to) next.followers = { items, from: from + kept + 1, to };
  leader.followers = kept === 0 ? undefined : { items, from, to: from + kept };
  leader.queue!.backlog.push(next);
}

/** Gives each task of the batch its own object, so that `batch.tasks` has them by position. */
export function unfold(batch: BatchState): void {
  if (!batch.isFolded) return;
  const tasks: Task[] = [];
  for (const leader of batch.tasks) {
    tasks.push(leader);
    for (let nth = 0; nth < headcount(leader) - 1; nth++) tasks.push(promote(leader, nth));
    leader.followers = undefined;
  }
  batch.tasks = tasks;
  batch.isFolded = false;
}

/** The task of that index, parted from its leader and its followers. */
export function singleOut(group: Group, index: number): Task | undefined {
  const leader = group.tasks.get(index) ?? leaderOf(group, index);
  if (leader?.followers === undefined) return leader;
  if (leader.batch !== undefined) unfold(leader.batch);
  else if (leader.index < index) splitOff(leader, index - leader.index - 1);
  const task = group.tasks.get(index)!;
  splitOff(task, 0);
  return task;
}

function leaderOf(group: Group, index: number): Task | undefined {
  if (group.definition.kind !== "map") return undefined;
  for (const task of group.tasks.values()) if (task.index < index && index < task.index + headcount(task)) return task;
  return undefined;
}

/** Cancels the followers of a waiting task. */
export function dropFollowers(state: State, leader: Task): void {
  const count = headcount(leader) - 1;
  leader.queue!.waiting -= count;
  state.unfinished -= count;
  leader.followers = undefined;
}

/**
 * Takes the first report on a folded batch, and gives the outcomes that are left for `batch.tasks`.
 * If all of the batch has gone well, its followers are settled here; otherwise it is unfolded.
 */
export function settleFollowers(state: State, batch: BatchState, outcomes: Outcome[]): Outcome[] {
  if (outcomes.length !== batch.size || !(outcomes.every(Number.isFinite) || outcomes.every(isSelfContained))) {
    unfold(batch);
    return outcomes;
  }
  const { client, definition } = batch.group;
  const ofLeaders: Outcome[] = [];
  let position = 0;
  for (const leader of batch.tasks) {
    ofLeaders.push(outcomes[position]);
    const own = outcomes.slice(position + 1, (position += headcount(leader)));
    if (own.length === 0) continue;
    const indices = own.map((_, nth) => leader.index + 1 + nth);
    state.instructions.tellClient(client.id, { type: "settled", group: definition.group, indices, outcomes: own });
    leader.followers = undefined;
    leader.queue!.assigned -= own.length;
    state.unfinished -= own.length;
    state.completed += own.length;
  }
  batch.isFolded = false;
  return ofLeaders;
}

function promote(leader: Task, nth: number): Task {
  const { items, from } = leader.followers!;
  const task = new Task(
    leader.group,
    leader.index + 1 + nth,
    leader.priority,
    leader.order + 1 + nth,
    items[from + nth],
  );
  task.phase = leader.phase;
  task.queue = leader.queue;
  task.batch = leader.batch;
  task.group.tasks.set(task.index, task);
  return task;
}
