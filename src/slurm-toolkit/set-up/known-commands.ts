// The commands that job scripts have around their work. Any command that is not listed here may be the work.
import { unquote, type ShellCommand } from "../../common/shell-commands.js";

export type CommandKind =
  /** Prints or tests something, and changes nothing. */
  | "report"
  /** Reads text and prints text. In a substitution that is a look-up, and elsewhere it may be the work. */
  | "filter"
  /** Prints shell text that sets a tool up, for `eval`. */
  | "hook"
  /** Changes a setting of the shell that no later line can name. */
  | "setting"
  /** Adds software to the environment. */
  | "load"
  /** Puts one environment, such as conda's, in the place of another. */
  | "activate"
  /** Takes software out of the environment. */
  | "unload"
  /** Changes only the files that it names. */
  | "file-chore"
  /** Makes files that it does not name, in the working directory or in one that it names. */
  | "unpack"
  /** Acts on the job, the script's arguments or its input. */
  | "other-chore"
  /** Starts the work on the job's nodes. */
  | "launch"
  // The rest have rules of their own.
  | "assign"
  | "cd"
  | "eval"
  | "exit"
  | "mkdir"
  | "read"
  | "source"
  | "trap"
  | "unset";

const CONDA = "(conda|mamba|micromamba)";
const MODULE = "(module|ml)( -\\S+)*";

/** Each pattern matches the first words of a command. The first kind that matches counts. */
const PATTERNS: [CommandKind, string[]][] = [
  [
    "hook",
    [
      `${CONDA} (shell\\.\\w+|shell hook|shell activate)`,
      "(pyenv|rbenv|nodenv) (init|virtualenv-init)",
      "(fnm|opam) env|pixi shell-hook|mise (activate|env)|direnv (export|hook)|brew shellenv|luarocks path",
      "modulecmd|lmod|\\$\\{?LMOD_CMD\\}?|spack .* --sh|scram(v1)? runtime|alienv (printenv|load)",
    ],
  ],
  [
    "report",
    [
      "echo|printf(?! -v)|date|hostname|pwd|which|type|command -[vV]|ls|printenv|env$|uname|id|whoami|groups|logname",
      "test|true|false|:|\\[\\[?|e?grep -\\w*q\\w*|return|break|continue|exec$|dirname|basename|readlink|realpath|seq|expr",
      "cat|head|tail|nproc|lscpu|free|df|uptime|getconf|getent|stat|nvidia-smi|rocm-smi|numactl (-[sH]|--show|--hardware)",
      "scontrol show|squeue|sinfo|sacct|sstat|seff|git (rev-parse|describe|log|status)|\\S+ --version$|python[\\d.]* -V$",
      `${MODULE} (list|li|avail|av|show|spider|is-\\w+)|ml$|${CONDA} (info|list|env list)|pip3? (list|freeze)`,
      "spack (find|location)|set$|ulimit -[aHS]+$|(export|declare) -p",
    ],
  ],
  ["filter", ["e?grep|sed(?!.* (-\\w*i|--in-place))|cut|tr|wc|bc|uniq|paste|rev|jq|xargs$"]],
  ["setting", ["set(?= [-+]\\w)|shopt|ulimit|umask|alias|unalias|hash"]],
  ["activate", [`${CONDA} activate|(source|\\.) activate|workon|spack env activate|nvm use|pyenv (activate|shell)`]],
  [
    "unload",
    [
      `${MODULE} (purge|unload|rm|del|swap|switch|reset|restore|unuse)|ml -\\w\\S+|(source|\\.|${CONDA}) deactivate`,
      "deactivate|spack (unload|env deactivate)|despacktivate|pyenv deactivate|unuse",
    ],
  ],
  ["load", ["module|ml|use|reuse|spack load|vpkg_require|cmsenv"]],
  ["file-chore", ["cp|mv|rm|rmdir|ln|touch|chmod|chgrp|chown|rsync|scp|tee|sbcast|lfs|sed|g(un)?zip|bzip2|xz"]],
  ["unpack", ["tar|unzip|git|wget|curl|zip"]],
  [
    "other-chore",
    ["sbatch|scancel|scontrol|mailx?|sendmail|kill|shift|set|sync|du|sleep|wait", `${CONDA} (init|config)`],
  ],
  ["launch", ["(exec )?(srun|mpirun|mpiexec|ibrun|aprun)"]],
  ["assign", ["export|declare|typeset|readonly|local"]],
  ["cd", ["cd|pushd|popd"]],
  ["eval", ["eval"]],
  ["exit", ["exit"]],
  ["mkdir", ["mkdir|mktemp"]],
  ["read", ["read|mapfile|readarray|getopts|let|printf -v"]],
  ["source", ["source|\\."]],
  ["trap", ["trap"]],
  ["unset", ["unset"]],
];
const KINDS = PATTERNS.map(([kind, patterns]) => ({ kind, pattern: new RegExp(`^(?:${patterns.join("|")})(?: |$)`) }));

/** `./test` and `bin/date` are the user's programs, whatever their names. */
const SYSTEM_DIRECTORY = /^(\/usr(\/local)?)?\/s?bin\//;
/** These are installed anywhere, and are known by their names alone. */
const TOOL_DIRECTORY = /^.*\/(?=(conda|mamba|micromamba|modulecmd|lmod|spack|pyenv|pixi|fnm|mise|brew)$)/;
const ASSIGNMENT = /^[a-z_]\w*(\[[^\]]*\])?\+?=/i;
/** No pattern looks further into a command than this. */
const MAX_MATCHED_CHARACTERS = 1000;

export interface Invocation {
  /** The assignments before the program. */
  assignments: string[];
  /** Without quotes, and without a directory of the system. Nothing if there are only assignments. */
  program?: string;
  /** As they are written. */
  args: string[];
  /** Nothing for a program that we do not know. */
  kind?: CommandKind;
}

export function invocationOf({ words }: ShellCommand): Invocation {
  const programAt = words.findIndex((word) => !ASSIGNMENT.test(word));
  if (programAt < 0) return { assignments: words, args: [] };
  const isWrapped = /^(command|builtin) [^-]/.test(words.slice(programAt, programAt + 2).join(" "));
  const [written = "", ...args] = words.slice(isWrapped ? programAt + 1 : programAt);
  const program = unquote(written).replace(SYSTEM_DIRECTORY, "").replace(TOOL_DIRECTORY, "");
  const line = [program, ...args.map(unquote)].join(" ").slice(0, MAX_MATCHED_CHARACTERS);
  const kind = KINDS.find(({ pattern }) => pattern.test(line))?.kind;
  return { assignments: words.slice(0, programAt), program, args, kind };
}

/** The files by which shells and installed software set themselves up. They are too involved to be judged by their text. */
export const STANDARD_SET_UP_FILE = new RegExp(
  [
    "^/(etc|cvmfs)/|/etc/profile\\.d/|/init/(bash|sh|zsh|profile)$",
    "/\\.?(bashrc|bash_profile|profile|zshrc)$",
    "/(conda|mamba|nvm|setup-env|setvars|compilervars|mklvars|mpivars|thisroot|virtualenvwrapper)\\.sh$|/GMXRC(\\.bash)?$",
  ].join("|"),
);

/** A file that cannot be read from here is taken for set-up only if it is installed software, or is named as set-up is. */
export const NAMED_AS_SET_UP =
  /^\/(opt|usr|apps?|sw|software)\/|(env|environment|set-?up|modules?|init|config|conf|vars|paths|rc|activate)(\.\w+)?$/i;

export const CONTAINER_RUNTIME = /^(singularity|apptainer|docker|podman(-hpc)?|shifter|enroot|ch-run|sarus)$/;
