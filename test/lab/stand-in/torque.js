// Replies as Torque and Moab do, by their manuals and Torque's source.
import { readFileSync } from "node:fs";
import { connect, formatTime, LOGIN_PATH, printRecord, valueAfter } from "./pbs-common.js";
import {
  cancel,
  complain,
  fail,
  isDown,
  isFull,
  listJobs,
  QUEUES,
  range,
  readOptions,
  submit,
  toSeconds,
} from "./queue.js";

const [, command, ...args] = process.argv.slice(2);
const idOf = ({ number, index }) => `${number}${index === undefined ? "" : `[${index}]`}.pbs-1.lab`;
const RESOURCE = /^(nodes=\d+:ppn=\d+(:gpus=\d+)?|mem=\d+[mg]b|walltime=\d+:\d\d:\d\d)$/;

function queueJob() {
  const submitArguments = args.join(" ");
  const script = readFileSync(args.pop(), "utf8");
  const withValue = ["-N", "-q", "-A", "-l", "-o", "-e", "-j", "-r", "-t"];
  const options = readOptions("#PBS", script, args, { withValue, alone: ["-V", "-h", "-E"] });
  const { "-N": name, "-q": queue = "batch", "-t": array, ...flags } = Object.fromEntries(options);
  const resources = options.filter(([flag]) => flag === "-l").map(([, value]) => value);
  const amount = (name) => new RegExp(`${name}=([\\d:]*\\d)`).exec(resources.join())?.[1];
  const indexes = array ? range(...array.split("-").map(Number)) : [undefined];

  if (!/^[\w.+-]{1,236}$/.test(name)) fail(2, "qsub: illegal -N value");
  if (!resources.every((resource) => RESOURCE.test(resource))) fail(188, "qsub: Illegal attribute or resource value");
  if (!QUEUES.includes(queue)) fail(170, "qsub: Unknown queue");
  if (isFull(queue, indexes.length)) fail(38, "qsub: Maximum number of jobs already in queue");
  const environment = (number, index) => ({
    ...(flags["-V"] && process.env),
    PBS_O_PATH: process.env.PATH,
    PBS_JOBID: idOf({ number, index }),
    PBS_ARRAYID: index,
    PBS_NUM_PPN: amount("ppn"),
    MOAB_JOBID: flags["-E"] && `Moab.${number}`,
  });
  const walltime = amount("walltime");
  const request = { name, queue, walltime, walltimeSeconds: walltime && toSeconds(walltime), held: flags["-h"] };
  const number = submit({
    ...request,
    cores: Number(amount("ppn")),
    loginPath: LOGIN_PATH,
    submitArguments,
    script,
    indexes,
    environment,
  });
  return { number, index: array && "" };
}

function stateOf(job) {
  if (job.end) return "C";
  if (job.pid) return "R";
  return job.held ? "H" : "Q";
}

function attributes(job) {
  return {
    Job_Name: job.index === undefined ? job.name : `${job.name}-${job.index}`,
    job_state: stateOf(job),
    queue: job.queue,
    "Resource_List.walltime": job.walltime,
    submit_args: job.submitArguments,
    start_time: formatTime(job.startedAt),
    exit_status: { cancelled: job.pid && 271, timeout: -11, exited: job.status }[job.end],
  };
}

const allJobs = listJobs();
const matching = (id) => allJobs.filter((job) => id === idOf(job) || id === idOf({ ...job, index: "" }));
const ids = args.filter((arg) => !arg.startsWith("-"));

const COMMANDS = {
  qsub: () => console.log(idOf(queueJob())),
  qselect() {
    connect("qselect");
    const states = valueAfter("-s", args);
    const jobs = allJobs.filter((job) => !states || states.includes(stateOf(job)));
    console.log([...new Set(jobs.map((job) => idOf({ ...job, index: job.index && "" })))].join("\n"));
  },
  qstat() {
    if (args.includes("-x")) return console.log("<Data></Data>");
    for (const id of ids) {
      connect("qstat", id);
      const jobs = matching(id);
      if (jobs.length === 0) complain(153, `qstat: Unknown Job Id Error ${id}`);
      if (args.includes("-t") || !id.includes("[]")) for (const job of jobs) printRecord(idOf(job), attributes(job));
    }
  },
  qdel() {
    for (const id of ids) {
      connect("qdel", id);
      const jobs = matching(id).filter((job) => !job.end);
      if (jobs.length === 0) complain(153, `qdel: nonexistent job id: ${id}`);
      jobs.forEach(cancel);
    }
  },
  msub: () => console.log(`\nMoab.${queueJob().number}\n`),
  showq() {
    const rows = listJobs()
      .filter((job) => Boolean(job.end) === args.includes("-c"))
      .map((job) => {
        const waiting = job.neverRuns ? "BatchHold" : "UserHold";
        const state = job.end ? (job.end === "exited" ? "Completed" : "Removed") : job.pid ? "Running" : waiting;
        const code = job.end ? ` CompletionCode="${job.end === "exited" ? job.status : "CNCLD(271)"}"` : "";
        const start = Math.floor((job.startedAt ?? 0) / 1000);
        return `<job JobID="Moab.${job.number}" JobName="${job.name}" StartTime="${start}" State="${state}"${code}></job>`;
      });
    console.log(`<Data><Object>queue</Object><queue count="${rows.length}">${rows.join("")}</queue></Data>`);
  },
  canceljob() {
    for (const id of ids) {
      const job = listJobs().find((job) => id === `Moab.${job.number}` && !job.end);
      if (job) cancel(job);
      else complain(1, `ERROR:  invalid job specified (${id})`);
    }
  },
};

if (isDown()) fail(1, `Connection refused\n${command}: cannot connect to server pbs-1.lab (errno=15010)`);
COMMANDS[command]();
