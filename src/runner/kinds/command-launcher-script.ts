// The bash that a launcher runs, and the text that asks it for one program.
import { fstatSync } from "../../common/original-fs.js";
import { KiB } from "../../common/units.js";
import { isStartedByKernel } from "./command-executable.js";
import type { ProgramRequest } from "./command-program.js";

type Environment = Record<string, string | undefined>;

/** The launcher makes two pipes on these descriptors, and lets go of them when the runner has opened them. */
export const PIPE_DESCRIPTORS = { stdout: 7, stderr: 8 };
const LENGTH_DIGITS = 6;
const LONGEST_REQUEST = 64 * KiB;

// - `$?` is 141 both for `exit 141` and for SIGPIPE. Only `jobs` tells them apart, and only for a background job that
//   `wait` has not yet forgotten. So the trap prints the job's line, and the loop prints `$?` after it.
// - A background job ignores SIGINT and SIGQUIT until `trap -` restores them. dash cannot do that, which is why this is bash.
// - Batch systems warn a whole job with SIGUSR1, which a runner survives. It survives SIGPIPE too.
// - bash reads a script from a pipe one byte at a time, and `read -N` takes a request in one go.
export const LAUNCHER_SCRIPT = `
set +h
export -n PWD OLDPWD SHLVL LC_ALL
exec ${PIPE_DESCRIPTORS.stdout}< <(:) ${PIPE_DESCRIPTORS.stderr}< <(:)
trap '' USR1 PIPE
{
  echo '=0'
  read -r
  exec ${PIPE_DESCRIPTORS.stdout}<&- ${PIPE_DESCRIPTORS.stderr}<&-
  trap jobs CHLD
  while read -r -N ${LENGTH_DIGITS} batchpool_length && read -r -N "$batchpool_length" batchpool_request; do
    (trap - INT QUIT USR1 PIPE; eval "$batchpool_request") &
    wait $!
    echo "=$?"
  done
  exit
}
`;

/** bash changes these, or is changed by them. So it does not inherit them, and each request sets them for its program. */
const WITHHELD_NAMES = [
  "PWD",
  "OLDPWD",
  "SHLVL",
  "_",
  "LC_ALL",
  "TMOUT",
  "EXECIGNORE",
  "POSIXLY_CORRECT",
  "POSIX_PEDANTIC",
];
/** The variables that bash computes, refuses to set, or heeds as it starts a program. */
const BASH_NAMES =
  /^(BASH.*|COMP_.*|EPOCH.*|HIST.*|OPT(ARG|ERR|IND)|PS\d|E?UID|PPID|GROUPS|S?RANDOM|SECONDS|LINENO|FUNC(NAME|NEST)|DIRSTACK|PIPESTATUS|SHELLOPTS|IFS|MAILCHECK|EXECIGNORE|POSIX.*)$/;
const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

/** Divides the runner's environment. With `LC_ALL=C`, bash counts bytes and speaks English. */
export function divideEnvironment(env: Environment): { inherited: Environment; withheld: Environment } {
  const inherited = { ...env };
  const withheld: Environment = {};
  for (const name of WITHHELD_NAMES) {
    if (env[name] !== undefined) withheld[name] = env[name];
    delete inherited[name];
  }
  inherited.LC_ALL = "C";
  return { inherited, withheld };
}

export interface LauncherSetting {
  inherited: Environment;
  withheld: Environment;
  /** The runner's descriptors of the launcher's pipes. */
  pipes: { stdout: number; stderr: number };
}

/** Gives nothing if bash would not start the program just as `spawn` does. */
export function requestText(request: ProgramRequest, setting: LauncherSetting): string | undefined {
  const { file, args, cwd, env } = request;
  // bash would make the path absolute, which a script sees in its `$0`.
  if (file.includes("/") && !file.startsWith("/")) return undefined;
  // bash expands a tilde there, and has a default of its own.
  const path = "PATH" in env ? env.PATH : setting.inherited.PATH;
  if (!path || path.includes("~")) return undefined;
  const redirections = redirectionsFor(request, setting);
  if (redirections === undefined) return undefined;
  if (!isStartedByKernel(file, path, cwd)) return undefined;

  let steps = cwd === undefined ? "" : `cd -P ${quote(cwd)} 2>${pathOf(setting.pipes.stderr)} && `;
  let assignments = "";
  for (const [name, value] of Object.entries({ ...setting.withheld, ...env })) {
    if (!VARIABLE_NAME.test(name) || BASH_NAMES.test(name)) return undefined;
    if (value !== undefined) assignments += `${name}=${quote(value)} `;
    else if (name in setting.inherited && name !== "LC_ALL") steps += `unset -v ${name} && `;
  }
  const text = `${steps}${assignments}exec -- ${[file, ...args].map(quote).join(" ")} ${redirections}`;
  const length = Buffer.byteLength(text);
  if (length > LONGEST_REQUEST || text.includes("\0")) return undefined;
  return String(length).padEnd(LENGTH_DIGITS) + text;
}

function redirectionsFor(request: ProgramRequest, { pipes }: LauncherSetting): string | undefined {
  const { stdin, stdout, stderr } = request;
  // That is where bash says that it could not start the program. It comes first, to get the errors of the others.
  if (stderr !== "pipe") return undefined;
  const input = reopenablePathOf(stdin);
  const output = stdout === "pipe" ? pathOf(pipes.stdout) : reopenablePathOf(stdout);
  if (input === undefined || output === undefined) return undefined;
  return `2>${pathOf(pipes.stderr)} <${input} ${request.appendsStdout ? ">>" : ">"}${output}`;
}

/** A socket cannot be opened again, and a named pipe or a device would notice. */
function reopenablePathOf(source: ProgramRequest["stdin" | "stdout"]): string | undefined {
  if (source === "ignore") return "/dev/null";
  return typeof source === "number" && fstatSync(source).isFile() ? pathOf(source) : undefined;
}

/** The path by which any process of this user opens one of the runner's descriptors anew. */
export function pathOf(descriptor: number): string {
  return `/proc/${process.pid}/fd/${descriptor}`;
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
