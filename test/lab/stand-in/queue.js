// The queue behind the stand-in commands: a directory of jobs, each of which runs at once as a local process.
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const ROOT = process.env.STAND_IN_DIR;
const CORES_PER_NODE = 64;
const TIMED_OUT = 124;

/** A test changes the site by creating a file in the stand-in's directory, such as `down`. */
export const isSet = (name) => existsSync(join(ROOT, name));
export const set = (name) => writeFileSync(join(ROOT, name), "");
export const isDown = () => isSet("down");
/** The queue `stopped` starts no job. */
export const QUEUES = ["batch", "limited", "stopped"];
/** The queue `limited` takes two jobs. */
export const isFull = (queue, count) =>
  queue === "limited" && count + listJobs().filter((job) => job.queue === queue && !job.end).length > 2;

export function fail(status, message) {
  console.error(message);
  process.exit(status);
}

export function complain(status, message) {
  console.error(message);
  process.exitCode = status;
}

/** A script's directives and then the command line, as `[flag, value]` pairs. */
export function readOptions(prefix, script, args, { withValue, alone }) {
  const header = script.slice(0, script.search(/^[^#\n]/m)).split("\n");
  const words = header
    .filter((line) => line.startsWith(prefix))
    .flatMap((line) => line.slice(prefix.length).match(/"[^"]*"|\S+/g))
    .map((word) => word.replaceAll('"', ""))
    .concat(args);
  const options = [];
  for (let word; (word = words.shift());) {
    if (!withValue.includes(word) && !alone.includes(word)) fail(2, `illegal option -- ${word}`);
    options.push([word, withValue.includes(word) ? words.shift() : true]);
  }
  return options;
}

/**
 * `indexes` is `[undefined]` for a job that is no array. `environment` and `systemLog` are functions of the job's number
 * and index. Gives the job's number.
 */
export function submit({ script, indexes, environment, systemLog, firstNumber = 1, ...request }) {
  const number = nextNumber(firstNumber);
  writeFileSync(join(ROOT, `${number}.number`, "script"), script, { mode: 0o700 });
  for (const index of indexes) {
    const path = join(ROOT, `${number}.number`, `element-${index ?? 0}`);
    const job = { ...request, number, index, path, submittedAt: Date.now(), systemLog: systemLog?.(number, index) };
    job.neverRuns = request.cores > CORES_PER_NODE;
    writeFileSync(`${path}.environment`, JSON.stringify(environment(number, index)), { mode: 0o600 });
    save(job);
    if (!job.held && !job.neverRuns && !job.waitsUntil && job.queue !== "stopped") start(job);
  }
  return number;
}

export const environmentOf = ({ path }) => JSON.parse(readFileSync(`${path}.environment`, "utf8"));

export function save(job) {
  writeFileSync(`${job.path}.new`, JSON.stringify(job));
  renameSync(`${job.path}.new`, `${job.path}.json`);
}

function nextNumber(first) {
  const taken = readdirSync(ROOT).filter((name) => name.endsWith(".number")).length;
  for (let number = first + taken; ; number++) {
    if (mkdirSync(join(ROOT, `${number}.number`), { recursive: true })) return number;
  }
}

function start(job) {
  const { path, walltimeSeconds = 0, systemLog = "/dev/null", loginPath } = job;
  const killed = `=>> PBS: job killed: walltime ${walltimeSeconds + 2} exceeded limit ${walltimeSeconds}`;
  const run = `timeout -k 5 ${walltimeSeconds} "\${0%/*}/script" >>"$1" 2>&1 & trap 'kill $!' TERM
    until wait $!; status=$?; ! kill -0 $!; do :; done; [ $status != ${TIMED_OUT} ] || echo '${killed}' >>"$1"
    echo $status >"$0.exit"; mv "$0.exit" "$0.status"`;
  const env = environmentOf(job);
  if (loginPath) env.PATH = loginPath;
  const child = spawn("bash", ["-c", run, path, systemLog], { cwd: homedir(), env, detached: true, stdio: "ignore" });
  child.unref();
  save({ ...job, pid: child.pid, startedAt: Date.now() });
}

/** Stops a running job, and starts it again from its first line. */
export async function rerun(job) {
  process.kill(job.pid, "SIGTERM");
  while (!existsSync(`${job.path}.status`)) await sleep(20);
  rmSync(`${job.path}.status`);
  start(job);
}

/** Every job. One that is over has `end`: `"cancelled"`, `"timeout"` or `"exited"`. If it ran, it has `endedAt` too. */
export function listJobs() {
  const paths = readdirSync(ROOT, { recursive: true }).filter((path) => path.endsWith(".json"));
  const jobs = paths.map((path) => {
    const job = JSON.parse(readFileSync(join(ROOT, path), "utf8"));
    const isCancelled = existsSync(`${job.path}.cancelled`);
    if (!job.pid) return { ...job, end: isCancelled ? "cancelled" : undefined };
    if (!existsSync(`${job.path}.status`)) return job;
    const status = Number(readFileSync(`${job.path}.status`, "utf8"));
    const end = isCancelled ? "cancelled" : status === TIMED_OUT ? "timeout" : "exited";
    return { ...job, status, end, endedAt: statSync(`${job.path}.status`).mtimeMs };
  });
  return jobs.sort((a, b) => a.number - b.number || a.index - b.index);
}

export function cancel(job) {
  writeFileSync(`${job.path}.cancelled`, "");
  try {
    if (job.pid) process.kill(job.pid, "SIGTERM");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

export const range = (first, last, step = 1) =>
  Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, at) => Number(first) + at * step);
export const toSeconds = (clock) => clock.split(":").reduce((sum, part) => sum * 60 + Number(part), 0);
