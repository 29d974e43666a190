/** As in sinfo, a node that is up and has the `drain` flag is `drained` if it is idle, and otherwise `draining`. */
export type NodeState =
  "idle" | "mixed" | "allocated" | "draining" | "drained" | "down" | "error" | "future" | "unknown";

export interface NodeCondition {
  state: NodeState;
  flags: string[];
  /** Whether Slurm would start a job on the node if it had room. */
  takesJobs: boolean;
}

/** The flags that sinfo writes as one character after the state. */
const SUFFIXES: Record<string, string> = {
  "*": "not_responding",
  "~": "powered_down",
  "#": "powering_up",
  "!": "power_down",
  "%": "powering_down",
  $: "maintenance",
  "@": "reboot_requested",
  "^": "reboot_issued",
  "-": "planned",
  "+": "completing",
};

/** sinfo's words for states. Each key lists the spellings of one, and its value is the state and then any flag. */
const WORDS = new Map(
  Object.entries({
    idle: "idle",
    "mixed mix": "mixed",
    "allocated alloc": "allocated",
    down: "down",
    "error err": "error",
    "future futr": "future",
    "drained drain": "idle drain",
    "draining drng": "allocated drain",
    "completing comp": "allocated completing",
    fail: "idle fail",
    "failing failg": "allocated fail",
    maint: "idle maintenance",
    "reserved resv": "idle reserved",
    "planned plnd": "idle planned",
    "blocked block": "idle blocked",
    "reboot boot": "down reboot_requested",
    inval: "down invalid_reg",
  }).flatMap(([words, meaning]) => words.split(" ").map((word) => [word, meaning.split(" ")])),
);

/** A node with these flags still takes jobs. Any other flag, even an unknown one, is taken to mean that it does not. */
const HARMLESS_FLAGS = new Set("cloud completing dynamic_norm planned power_up powered_down powering_up".split(" "));

/** Reads `mixed+drain`, `idle*` or `drng@`. */
export function readNodeState(text: string): NodeCondition {
  const [, word = "", suffixes = "", rest = ""] = /^(\w*)((?:[^\w+]|\+$)*)(.*)$/s.exec(text.toLowerCase()) ?? [];
  const [base = "unknown", ...implied] = WORDS.get(word) ?? [];
  const named = rest.split("+").filter(Boolean);
  const abbreviated = [...suffixes].map((suffix) => SUFFIXES[suffix] ?? suffix);
  const flags = [...new Set([...implied, ...abbreviated, ...named])];
  const isUp = base === "idle" || base === "mixed" || base === "allocated";
  let state = base as NodeState;
  if (isUp && flags.includes("drain")) state = base === "idle" ? "drained" : "draining";
  return { state, flags, takesJobs: isUp && flags.every((flag) => HARMLESS_FLAGS.has(flag)) };
}

/** Everything that a `states` option may name. */
export const NODE_STATE_NAMES: readonly string[] = [
  ...new Set(
    [...WORDS.values(), Object.values(SUFFIXES), [...HARMLESS_FLAGS], ["draining", "drained", "unknown"]].flat(),
  ),
].sort();

/** The name in `NODE_STATE_NAMES` for one of sinfo's spellings, such as `MIX`. */
export function nodeStateName(spelling: string): string | undefined {
  const word = spelling.toLowerCase();
  if (NODE_STATE_NAMES.includes(word)) return word;
  return word === "drng" ? "draining" : WORDS.get(word)?.at(-1);
}
