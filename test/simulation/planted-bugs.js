// Bugs that the simulation must catch. Each replaces `right` with `wrong` in a bundled copy of `file`.
export const PLANTED_BUGS = [
  {
    name: "The values of dependencies are put in as they arrive, not in their order",
    file: "src/scheduler/core/tasks.ts",
    right: "else list[position] = outcome;",
    wrong: "else list[list.findIndex(isDependency)] = outcome;",
    breaks: "outcome",
  },
  {
    name: "A follower that gets an object of its own takes its neighbour's item",
    file: "src/scheduler/core/task-ranges.ts",
    right: "items[from + nth]",
    wrong: "items[from + nth - 1]",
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
    right: "else if (isUnexplained)",
    wrong: 'else if (isUnexplained || reason === "signal")',
    breaks: "blame",
  },
  {
    name: "The file of a result is kept after the client has read it",
    file: "src/scheduler/core/tasks.ts",
    right: "release(state, task.group.client, task.value);",
    wrong: "",
    breaks: "retention",
  },
  {
    name: "A queue that found no room does not hear of new room",
    file: "src/scheduler/core/workers-with-room.ts",
    right: "if (this.missed.size > 0) this.gained.add(worker);",
    wrong: "",
    breaks: "progress",
  },
];
