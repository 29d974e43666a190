// Bugs that the simulation must catch. Each replaces `right` with `wrong` in a bundled copy of `file`.
export const PLANTED_BUGS = [
  {
    name: "The values of dependencies are put in as they arrive, not in their order",
    file: "src/scheduler/core/tasks.ts",
    right: "list[position] = outcome;",
    wrong: "list[list.findIndex(isDependency)] = outcome;",
    breaks: "outcome",
  },
  {
    name: "A range that has been split starts at its neighbour's item",
    file: "src/scheduler/core/task-states.ts",
    right: "range.offset += count;",
    wrong: "range.offset += count - 1;",
    breaks: "outcome",
  },
  {
    name: "A lane does not hold its task's memory",
    file: "src/scheduler/core/lanes.ts",
    right: "free.memoryBytes += sign * need.memoryBytes;",
    wrong: "",
    breaks: "resources",
  },
  {
    name: "Submissions that are under way do not count as jobs",
    file: "src/cluster/policy/pool-policy.ts",
    right: " - this.submissions.jobs",
    wrong: "",
    breaks: "job limit",
  },
  {
    name: "A task is charged when its job is preempted",
    file: "src/scheduler/core/workers.ts",
    right: 'departure === "vanished" && !isAtWalltime',
    wrong: '(departure === "vanished" || departure === "signal") && !isAtWalltime',
    breaks: "blame",
  },
  {
    name: "The file of a result is kept after the client has read it",
    file: "src/scheduler/core/tasks.ts",
    right: "releaseReferences(state, range.group.client, held);",
    wrong: "",
    breaks: "retention",
  },
  {
    name: "A queue that found no room does not hear of new room",
    file: "src/scheduler/core/workers-with-room.ts",
    right: "if (this.#passedOver.size > 0) this.#gainedRoom.add(worker);",
    wrong: "",
    breaks: "idleness",
  },
];
