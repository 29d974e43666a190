// Replies as LSF 10.1 does, by its manual and by replies that its users have published.
import { readFileSync } from "node:fs";
import { cancel, fail, isDown, isFull, listJobs, QUEUES, range, readOptions, submit, toSeconds } from "./queue.js";

const [, command, ...args] = process.argv.slice(2);
const idOf = ({ number, index }) => (index ? `${number}[${index}]` : String(number));
const FORMS = {
  "-M": /^\d+[MG]B$/,
  "-W": /^\d+:\d\d$/,
  "-R": /^(span\[(hosts|ptile)=\d+\]|rusage\[mem=\d+[MG]B\/host\])$/,
};

function bsub() {
  const script = readFileSync(0, "utf8");
  const withValue = ["-J", "-q", "-P", "-n", "-M", "-R", "-W", "-o", "-e", "-gpu"];
  const options = readOptions("#BSUB", script, args, { withValue, alone: ["-H", "-r", "-rn"] });
  const { "-J": fullName, "-q": queue = "batch", "-W": limit, ...flags } = Object.fromEntries(options);
  const [, name, last] = /^(.*?)(?:\[1-(\d+)\])?$/.exec(fullName);
  const indexes = last ? range(1, last) : [undefined];

  const refuse = (why) => fail(255, `${why}. Job not submitted.`);
  if (options.some(([flag, value]) => FORMS[flag]?.test(value) === false)) refuse("Bad resource requirement syntax");
  if (!QUEUES.includes(queue)) refuse(`${queue}: No such queue`);
  if (isFull(queue, indexes.length)) refuse("User <lab>: Pending job threshold reached");
  const environment = (number, index = 0) => ({
    ...process.env,
    LSB_JOBID: number,
    LSB_JOBINDEX: index,
    LSB_MCPU_HOSTS: `lsf-1 ${flags["-n"]} `,
  });
  const request = { name, queue, cores: Number(flags["-n"]), held: flags["-H"] };
  const number = submit({
    ...request,
    walltimeSeconds: limit && toSeconds(`${limit}:00`),
    script,
    indexes,
    environment,
  });
  console.log(`Job is submitted to <p2024> project.\nJob <${number}> is submitted to default queue <${queue}>.`);
}

const EXIT_REASONS = {
  cancelled: "TERM_OWNER: job killed by owner",
  timeout: "TERM_RUNLIMIT: job killed after reaching LSF run time limit",
};

function fieldsOf(job) {
  const ended = job.end === "exited" && job.status === 0 ? "DONE" : "EXIT";
  const reason = job.held
    ? "The job was suspended by the user while pending;"
    : "There are no suitable hosts for the job;";
  return {
    JOBID: job.number,
    JOBINDEX: job.index ?? 0,
    STAT: job.end ? ended : job.pid ? "RUN" : job.held ? "PSUSP" : "PEND",
    JOB_NAME: job.index ? `${job.name}[${job.index}]` : job.name,
    RUN_TIME: `${job.pid ? Math.floor((Date.now() - job.startedAt) / 1000) : 0} second(s)`,
    EXIT_CODE: job.status || "",
    EXIT_REASON: EXIT_REASONS[job.end] ?? "",
    PEND_REASON: job.pid || job.end ? "" : reason,
  };
}

function bjobs() {
  const names = args[args.indexOf("-o") + 1].toUpperCase().split(" ");
  const records = listJobs()
    .filter((job) => !job.end || args.includes("-a"))
    .map(fieldsOf)
    .map((fields) => Object.fromEntries(names.map((name) => [name, String(fields[name])])));
  console.log(JSON.stringify({ COMMAND: "bjobs", JOBS: records.length, RECORDS: records }, null, 2));
}

function bkill() {
  for (const id of args) {
    const job = listJobs().find((job) => id === idOf(job));
    if (job && !job.end) {
      cancel(job);
      console.log(`Job <${id}> is being terminated`);
    } else {
      console.error(`Job <${id}>: ${job ? "Job has already finished" : "No matching job found"}`);
      process.exitCode = 255;
    }
  }
}

if (isDown()) fail(255, "LSF is down. Please wait ...");
({ bsub, bjobs, bkill })[command]();
