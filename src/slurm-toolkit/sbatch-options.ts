import { closest } from "../common/options.js";

export interface SbatchOption {
  /** The long name, without dashes. */
  name: string;
  short?: string;
  /** An optional value counts only when attached: `--nice=5`, `-koff`. */
  value: "required" | "optional" | "none";
}

// Written `name/short`, then `=` if it takes a value or `?` if it may.
const IN_22_05 = `
  account/A= acctg-freq= array/a= batch= bb= bbf= begin/b= chdir/D= cluster= cluster-constraint= clusters/M= comment=
  constraint/C= container= context= contiguous core-spec/S= cores-per-socket= cpu-freq= cpus-per-gpu= cpus-per-task/c=
  deadline= delay-boot= dependency/d= distribution/m= error/e= exclude/x= exclusive? export= export-file=
  extra-node-info/B= get-user-env? gid= gpu-bind= gpu-freq= gpus/G= gpus-per-node= gpus-per-socket= gpus-per-task= gres=
  gres-flags= help/h hint= hold/H ignore-pbs input/i= job-name/J= kill-on-invalid-dep= licenses/L= mail-type= mail-user=
  mcs-label= mem= mem-bind= mem-per-cpu= mem-per-gpu= mincpus= network= nice? no-kill/k? no-requeue nodefile/F=
  nodelist/w= nodes/N= ntasks/n= ntasks-per-core= ntasks-per-gpu= ntasks-per-node= ntasks-per-socket= ntasks-per-tres=
  open-mode= output/o= overcommit/O oversubscribe/s parsable partition/p= power= prefer= priority= profile= propagate?
  qos/q= quiet/Q reboot requeue? reservation= signal= sockets-per-node= spread-job switches= tasks-per-node= test-only
  thread-spec= threads-per-core= time/t= time-min= tmp= uid= usage use-min-nodes verbose/v version/V wait/W
  wait-all-nodes= wckey= wrap=`;
const ADDED_SINCE = `
  consolidate-segments container-id= container-type= external extra= mem-update= oom-kill-step? resources= resv-ports? runtime= segment=
  spread-segments stepmgr tres-bind= tres-per-task=`;

const ALIASES = new Map([
  ["cluster", "clusters"],
  ["tasks-per-node", "ntasks-per-node"],
]);

/** sbatch refuses two options of one group, even if one is on the command line and one in the script. */
export const EXCLUSIVE_GROUPS: readonly (readonly string[])[] = [
  ["mem", "mem-per-cpu", "mem-per-gpu"],
  ["cpus-per-task", "cpus-per-gpu"],
  ["exclusive", "oversubscribe"], // 22.05 still takes the last
  ["core-spec", "thread-spec"],
  ["bb", "bbf"],
  ["ntasks-per-gpu", "gpus-per-task"],
  ["ntasks-per-gpu", "gpus-per-socket"],
  ["ntasks-per-gpu", "ntasks-per-node"],
  ["ntasks-per-gpu", "tres-per-task"],
];

/** If a script has both options of a pair, sbatch obeys the later one. */
const OPPOSITES = [
  ["requeue", "no-requeue"],
  ["nodelist", "nodefile"],
];

function readTable(table: string): SbatchOption[] {
  return [...table.matchAll(/([a-z-]+)(?:\/(\w))?([=?])?/g)].map(([, name = "", short, mark]) => ({
    name,
    short,
    value: mark === "=" ? "required" : mark === "?" ? "optional" : "none",
  }));
}

const RELEASES = [readTable(IN_22_05), readTable(ADDED_SINCE)];
export const SBATCH_OPTIONS: readonly SbatchOption[] = RELEASES.flat();
const BY_NAME = new Map(SBATCH_OPTIONS.map((option) => [option.name, option]));
const BY_SHORT = new Map(SBATCH_OPTIONS.map((option) => [option.short, option]));

/**
 * The options that a long name, whole or abbreviated, could mean. The older release's options are tried first, so an
 * option that was added later never makes an abbreviation ambiguous.
 */
function candidates(name: string): SbatchOption[] {
  const exact = BY_NAME.get(name);
  if (exact) return [exact];
  const matches = RELEASES.map((options) => options.filter((option) => option.name.startsWith(name)));
  return matches.find((options) => options.length > 0) ?? [];
}

const canonical = ({ name }: SbatchOption): string => ALIASES.get(name) ?? name;

/** The long name for any spelling of an option: `-J`, `--job`, `--job-name=x`, `-Jx`. */
export function optionName(spelling: string): string | undefined {
  const long = /^--([^=\s]+)/.exec(spelling)?.[1];
  const [option, rival] = long ? candidates(long) : [BY_SHORT.get(/^-(\w)/.exec(spelling)?.[1] ?? "")];
  return option && !rival ? canonical(option) : undefined;
}

/** The options that must go when this one is set. */
export function excludedBy(name: string): string[] {
  return [...EXCLUSIVE_GROUPS, ...OPPOSITES]
    .filter((group) => group.includes(name))
    .flatMap((group) => group.filter((other) => other !== name));
}

export interface GivenOption {
  /** The long name. One that is not in the table, such as a site plugin's, is as it was written. */
  name: string;
  value?: string;
  isKnown: boolean;
  /** Indexes of its first and last word. Bundled short options (`-Hc2`) share theirs. */
  first: number;
  last: number;
}

export interface OptionProblem {
  kind: "unknown" | "ambiguous" | "stray" | "missing-value" | "unwanted-value";
  /** Index of the word at fault. */
  at: number;
  message: string;
}

/**
 * Reads words as getopt_long does, in order, repeats included. It reads on after a problem, and leaves the caller to
 * decide which are fatal: an unknown long option is also listed in `options`, because sites add their own.
 */
export function readOptions(words: readonly string[]): { options: GivenOption[]; problems: OptionProblem[] } {
  const options: GivenOption[] = [];
  const problems: OptionProblem[] = [];
  let at = 0;

  const complain = (kind: OptionProblem["kind"], message: string): void => {
    problems.push({ kind, at, message });
  };

  const take = (option: SbatchOption, attached: string | undefined): void => {
    const first = at;
    const needsNext = option.value === "required" && attached === undefined;
    if (needsNext && at + 1 === words.length) return complain("missing-value", `--${option.name} needs a value.`);
    if (option.value === "none" && attached !== undefined) {
      return complain("unwanted-value", `--${option.name} takes no value.`);
    }
    if (needsNext) at++;
    const value = needsNext ? words[at] : attached;
    options.push({ name: canonical(option), value, isKnown: true, first, last: at });
  };

  const readLong = (word: string): void => {
    const equals = word.indexOf("=");
    const name = word.slice(2, equals < 0 ? undefined : equals);
    const attached = equals < 0 ? undefined : word.slice(equals + 1);
    const [option, ...rivals] = candidates(name);
    if (option && rivals.length === 0) return take(option, attached);
    if (option) {
      const names = [option, ...rivals].slice(0, 6).map((each) => `--${each.name}`);
      return complain("ambiguous", `--${name} is ambiguous: it could be ${names.join(", ")}.`);
    }
    // Guessing is slow, and only the first few problems are ever read.
    const likely = problems.length < 10 && name.length < 40 ? closest(name, [...BY_NAME.keys()]) : undefined;
    complain("unknown", `sbatch has no option --${name}.${likely ? ` Did you mean --${likely}?` : ""}`);
    const first = at;
    // Nothing says whether an unknown option takes a value, so the next word is taken for one unless it is an option.
    const takesNext = attached === undefined && words[at + 1]?.startsWith("-") === false;
    if (takesNext) at++;
    const value = takesNext ? words[at] : attached;
    options.push({ name, value, isKnown: false, first, last: at });
  };

  const readShort = (word: string): void => {
    for (let index = 1; index < word.length; index++) {
      const option = BY_SHORT.get(word.charAt(index));
      if (!option) return complain("stray", `sbatch has no option -${word.charAt(index)}.`);
      if (option.value !== "none") return take(option, word.slice(index + 1) || undefined);
      take(option, undefined);
    }
  };

  for (; at < words.length; at++) {
    const word = words[at] ?? "";
    if (word === "--" && at + 1 === words.length) break;
    if (word === "-" || word === "--" || !word.startsWith("-")) {
      complain("stray", `\`${word}\` is not an option. Quote a value that holds spaces; start a comment with #.`);
    } else if (word.startsWith("--")) readLong(word);
    else readShort(word);
  }
  return { options, problems };
}
