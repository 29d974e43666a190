// Replies as OpenPBS 23.06 did in the recordings of test/batch/systems/pbs/replies/, and else as its source says.
//
// These files in the stand-in's directory change the site:
//   history    the server keeps a history of jobs
//   down       the server does not answer. A crash creates this file, and `crashed` too
//   stopping   the server is shutting down
//   mom-down   the nodes do not answer
//   release-14 qstat has no -E
//   stale      qstat answers from a cache that has no job yet, and complains on stdout as qstat-cache does
import { spawn } from "node:child_process";
import { once } from "node:events";
import { homedir, userInfo } from "node:os";
import { DEFAULT_SERVER, idOf, qsub } from "./openpbs-qsub.js";
import { connect, formatTime, printRecord, valueAfter } from "./pbs-common.js";
import { cancel, complain, environmentOf, fail, isDown, isSet, listJobs, rerun, save, set } from "./queue.js";

const [, command, ...args] = process.argv.slice(2);
const ids = args.filter((arg) => /^\d/.test(arg));
const hasHistory = isSet("history");
/** How long a job that has run stays in state E. */
const EXITING_MS = 300;

const now = Date.now();
const allJobs = listJobs();
const isOver = (job) => job.end !== undefined && !(job.endedAt > now - EXITING_MS);
const wholeIdOf = (job) => idOf({ ...job, index: job.index === undefined ? undefined : "" });
const jobsOf = (id) => allJobs.filter((job) => id === idOf(job) || id === wholeIdOf(job));
/** The job, or all elements of its array. */
const familyOf = (id) => jobsOf(id.replace(/\[\d+\]/, "[]"));
const hasFinished = (id) => familyOf(id).every(isOver);
const isUnknown = (id) => familyOf(id).length === 0 || (hasFinished(id) && !hasHistory);

function stateOf(job) {
  if (isOver(job)) return hasFinished(idOf(job)) ? "F" : "X";
  if (job.end) return "E";
  if (job.pid) return job.isSuspended ? "S" : "R";
  if (job.waitsUntil) return "W";
  return job.held && job.index === undefined ? "H" : "Q";
}

function exitStatusOf(job) {
  return { cancelled: job.pid && 271, timeout: -29, exited: job.status }[job.end];
}

function commentOf(job) {
  if (job.pid) return `Job run at ${formatTime(job.startedAt)} on (node1:ncpus=${job.cores})`;
  if (job.neverRuns) return `Can Never Run: Insufficient amount of resource: ncpus (R: ${job.cores} A: 64 T: 64)`;
  return job.queue === "stopped" ? "Not Running: Queue not started." : undefined;
}

function fieldsOf(job) {
  const variables = Object.entries(environmentOf(job)).map(
    ([name, value]) => `${name}=${value.toString().replaceAll(",", "\\,")}`,
  );
  const resources = Object.entries(job.resources).map(([name, value]) => [`Resource_List.${name}`, value]);
  return {
    Job_Name: job.name,
    Job_Owner: `${userInfo().username}@login`,
    job_state: stateOf(job),
    queue: job.queue,
    server: job.movedTo ?? job.server,
    Checkpoint: "u",
    ctime: formatTime(job.submittedAt),
    exec_host: job.pid && "node1/0",
    Hold_Types: job.held ? "u" : "n",
    Join_Path: "oe",
    Keep_Files: "n",
    Mail_Points: "a",
    Output_Path: `login:${job.systemLog}`,
    Priority: 0,
    qtime: formatTime(job.submittedAt),
    Rerunable: job.isRerunnable ? "True" : "False",
    ...Object.fromEntries(resources),
    stime: formatTime(job.startedAt),
    session_id: job.pid,
    Variable_List: [...variables, `PBS_O_QUEUE=${job.queue}`, "PBS_O_HOST=login"].join(),
    comment: commentOf(job),
    Exit_status: exitStatusOf(job),
    Submit_arguments: job.submitArguments,
    array_id: job.index && wholeIdOf(job),
    array_index: job.index,
    project: "_pbs_project_default",
    Submit_Host: "login",
  };
}

/** An array's exit status says only whether the element that ended last succeeded, and it is there while others run. */
function arrayFieldsOf(elements) {
  const [first] = elements;
  const started = elements.find(({ pid }) => pid);
  const [last] = elements.filter(({ endedAt }) => endedAt).sort((a, b) => b.endedAt - a.endedAt);
  const waiting = first.held ? "H" : "Q";
  const begun = started ? "B" : waiting;
  return {
    ...fieldsOf({ ...first, index: undefined, pid: undefined, end: undefined }),
    job_state: elements.every(isOver) ? "F" : begun,
    stime: formatTime(started?.startedAt),
    ...(started && { comment: `Job Array Began at ${formatTime(started.startedAt)}` }),
    Exit_status: last && Math.min(1, Math.abs(exitStatusOf(last))),
  };
}

/** An element has a record of its own while it runs. With a history it keeps that, unless its whole array is deleted. */
function elementFieldsOf(job) {
  const hasRecord = job.pid && (!isOver(job) || (hasHistory && !job.wasArrayDeleted));
  if (hasRecord) return fieldsOf(job);
  const fields = { ...arrayFieldsOf(familyOf(idOf(job))), job_state: stateOf(job) };
  return isOver(job) ? { ...fields, comment: "Subjob finished" } : fields;
}

/** Prints a job's records. If it cannot, it gives qstat's exit status and complaint. */
function describe(id, { followsMoves }) {
  const unknown = [153, `qstat: Unknown Job Id ${id}`];
  if (isUnknown(id)) return unknown;
  const jobs = jobsOf(id);
  const [job] = jobs;
  if (hasFinished(id) && !args.includes("-x")) {
    return [35, `qstat: ${id} Job has finished, use -x or -H to obtain historical job information`];
  }
  if (job.movedTo && args.includes("-x")) {
    const moved = { job_state: "M", queue: `batch@${job.movedTo}`, substate: isOver(job) ? 92 : 94 };
    return printRecord(id, { ...fieldsOf({ ...job, pid: undefined, end: undefined }), ...moved });
  }
  if (job.movedTo && !followsMoves) return unknown;
  if (job.index === undefined) return printRecord(id, fieldsOf(job));
  if (id.includes("[]")) printRecord(id, { ...arrayFieldsOf(jobs), array: "True" });
  if (args.includes("-t") || !id.includes("[]")) for (const job of jobs) printRecord(idOf(job), elementFieldsOf(job));
}

function qstat() {
  const isGrouped = args.includes("-E");
  if (isGrouped && isSet("release-14"))
    fail(2, "qstat: invalid option -- 'E'\nusage: \nqstat [-f] [-J] [-p] [-t] [-x]");
  for (const group of isGrouped ? [ids] : ids.map((id) => [id])) {
    if (isSet("stale")) {
      for (const id of group) console.log(`qstat: Unknown Job Id ${id}`);
      process.exitCode = 153;
      continue;
    }
    connect("qstat", ...group);
    if (args.includes("-x") && !hasHistory) {
      complain(0, `qstat: PBS is not configured to maintain job history ${group.at(-1)}`);
      continue;
    }
    const failures = group.map((id) => describe(id, { followsMoves: !isGrouped }));
    if (!failures.every(Boolean)) continue;
    const [status, message] = failures.at(-1);
    if (status === 153) connect("locate", group.at(-1));
    complain(status, message);
  }
}

function qselect() {
  connect("qselect");
  const server = valueAfter("-q", args)?.split("@")[1] ?? DEFAULT_SERVER;
  const states = valueAfter("-s", args);
  const jobs = allJobs
    .filter((job) => (job.movedTo ?? job.server) === server && !isOver(job))
    .filter((job) => !states || states.includes(stateOf(job)));
  for (const id of new Set(jobs.map(wholeIdOf))) console.log(id);
}

/** The two lists that crashed the real server: a live job before one that has gone, and `A[1] A[2] B[1]`. */
function crashesServer() {
  const firstLive = ids.findIndex((id) => !hasFinished(id));
  const hasGoneAfterLive = firstLive >= 0 && ids.slice(firstLive).some(hasFinished);
  const arrays = ids.filter((id) => /\[\d/.test(id)).map((id) => parseInt(id));
  const hasLoneElement = arrays.some((number) => arrays.indexOf(number) === arrays.lastIndexOf(number));
  return hasGoneAfterLive || (arrays.length > 1 && hasLoneElement);
}

function deleteJob(id) {
  const jobs = jobsOf(id);
  if (isUnknown(id)) {
    connect("locate", id);
    return complain(153, `qdel: Unknown Job Id ${id}`);
  }
  if (hasFinished(id)) return complain(35, `qdel: Job has finished ${id}`);
  if (jobs.length === 0) return complain(156, `qdel: Invalid request ${id}`);
  if (jobs.every(isOver)) return complain(55, `qdel: Request invalid for finished array subjob ${id}`);
  if (jobs.every(({ end }) => end)) return complain(168, `qdel: Request invalid for state of job ${id}`);
  if (isSet("mom-down") && jobs.some(({ pid }) => pid)) {
    return complain(222, `qdel: Server could not connect to MOM ${id}`);
  }
  for (const job of jobs) {
    if (id.includes("[]")) save({ ...job, wasArrayDeleted: true });
    if (!job.end) cancel(job);
  }
}

function qdel() {
  connect("qdel", ...ids);
  if (crashesServer()) return ["crashed", "down"].forEach(set);
  ids.forEach(deleteJob);
}

/** Its tasks start in the home directory with the environment that the job began with, and write to PBS's own log. */
async function pbsdsh() {
  if (args[0] !== "--") fail(1, "Usage: pbsdsh [-c copies][-s][-v][-o] -- program [args...]");
  const [job] = jobsOf(process.env.PBS_JOBID);
  const tasks = Array.from({ length: Number(job.resources.nodect) }, async (_, task) => {
    const redirected = ["-c", 'exec "$@" >>"$0" 2>&1', job.systemLog, ...args.slice(1)];
    const child = spawn("/bin/sh", redirected, { cwd: homedir(), env: environmentOf(job), stdio: "ignore" });
    const [status] = await once(child, "exit");
    if (status !== 0) console.error(`pbsdsh: task 0x0000000${task} exit status ${status}`);
  });
  await Promise.all(tasks);
}

const [named] = jobsOf(args.at(-1));
const COMMANDS = {
  qsub: () => qsub(args),
  qstat,
  qselect,
  qdel,
  qrerun: () => (named.isRerunnable ? rerun(named) : fail(190, `qrerun: job is not rerunnable ${args[0]}`)),
  qmove: () => save({ ...named, movedTo: args[0].split("@")[1] }),
  qsig: () => save({ ...named, isSuspended: args[1] === "suspend" }),
  pbsdsh,
};

if (isSet("stopping")) fail(183, `${command}: Communication failure`);
if (isDown() && command === "qdel") fail(162, `Connection refused\nCouldn't connect to cluster: ${DEFAULT_SERVER}`);
if (isDown() && command !== "pbsdsh") {
  const message = `Connection refused\n${command}: cannot connect to server ${DEFAULT_SERVER} (errno=15010)`;
  fail(command === "qstat" ? 255 : 162, message);
}
await COMMANDS[command]();
