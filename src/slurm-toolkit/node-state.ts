/** `draining` and `drained` take the place of the state that the `drain` flag is on, as they do in sinfo. */
export type NodeState =
  "idle" | "mixed" | "allocated" | "draining" | "drained" | "down" | "error" | "future" | "unknown";

export interface NodeCondition {
  state: NodeState;
  flags: string[];
  /** Whether Slurm would start a job there, given room. */
  takesJobs: boolean;
}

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

// What sinfo's words stand for, short or long: the state, then any flag.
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

/** Any other flag, one that we do not know included, keeps a node from counting as free. */
const HARMLESS_FLAGS = new Set("cloud completing dynamic_norm planned power_up powered_down powering_up".split(" "));

/** Reads `mixed+drain`, `idle*` or `drng@`. */
export function readNodeState(text: string): NodeCondition {
  const [, word = "", suffixes = "", rest = ""] = /^(\w*)((?:[^\w+]|\+$)*)(.*)$/s.exec(text.toLowerCase()) ?? [];
  const [base = "unknown", ...implied] = WORDS.get(word) ?? [];
  const named = rest.split("+").filter(Boolean);
  const flags = [...new Set([...implied, ...[...suffixes].map((suffix) => SUFFIXES[suffix] ?? suffix), ...named])];
  const isUp = base === "idle" || base === "mixed" || base === "allocated";
  const state = isUp && flags.includes("drain") ? (base === "idle" ? "drained" : "draining") : (base as NodeState);
  return { state, flags, takesJobs: isUp && flags.every((flag) => HARMLESS_FLAGS.has(flag)) };
}

/** Everything that a `states` option may name. */
export const STATE_NAMES: readonly string[] = [
  ...new Set(
    [...WORDS.values(), Object.values(SUFFIXES), [...HARMLESS_FLAGS], ["draining", "drained", "unknown"]].flat(),
  ),
].sort();

/** The name in `STATE_NAMES` for one of sinfo's spellings, such as `MIX`. */
export function stateName(spelling: string): string | undefined {
  const word = spelling.toLowerCase();
  if (STATE_NAMES.includes(word)) return word;
  return word === "drng" ? "draining" : WORDS.get(word)?.at(-1);
}
