// Replies as OpenPBS, Torque and Moab do, by their manuals and sources.
import { readFileSync } from "node:fs";
import { cancel, fail, isDown, isFull, listJobs, QUEUES, range, readOptions, submit, toSeconds } from "./queue.js";

const [system, command, ...args] = process.argv.slice(2);
const isPro = system === "pbs";
const idOf = ({ number, index }) => `${number}${index === undefined ? "" : `[${index}]`}.pbs-1.lab`;
const RESOURCE = isPro
  ? /^(select=\d+:ncpus=\d+(:mem=\d+[mg]b)?(:ngpus=\d+)?|place=scatter|walltime=\d+:\d\d:\d\d)$/
  : /^(nodes=\d+:ppn=\d+(:gpus=\d+)?|mem=\d+[mg]b|walltime=\d+:\d\d:\d\d)$/;

function queueJob() {
  const script = readFileSync(args.pop(), "utf8");
  const arrayFlag = isPro ? "-J" : "-t";
  const withValue = ["-N", "-q", "-A", "-l", "-o", "-e", "-j", "-r", arrayFlag];
  const options = readOptions("#PBS", script, args, { withValue, alone: ["-V", "-h", "-E"] });
  const { "-N": name, "-q": queue = "batch", [arrayFlag]: array, ...flags } = Object.fromEntries(options);
  const resources = options.filter(([flag]) => flag === "-l").map(([, value]) => value);
  const amount = (name) => new RegExp(`(?:${name})=([\\d:]*\\d)`).exec(resources.join())?.[1];
  const [first, last, step] = array?.split(/[-:]/).map(Number) ?? [];
  const indexes = array ? range(first, last, step) : [undefined];

  if (!/^[\w.+-]{1,236}$/.test(name)) fail(2, "qsub: illegal -N value");
  if (isPro && first >= last) fail(2, "qsub: illegal -J value");
  if (!resources.every((resource) => RESOURCE.test(resource))) fail(188, "qsub: Illegal attribute or resource value");
  if (!QUEUES.includes(queue)) fail(170, "qsub: Unknown queue");
  if (isFull(queue, indexes.length)) {
    fail(
      38,
      `qsub: ${isPro ? "would exceed queue limited's per-user limit" : "Maximum number of jobs already in queue"}`,
    );
  }
  const environment = (number, index) => ({
    ...(flags["-V"] ? process.env : { PATH: "/usr/bin:/bin" }),
    PBS_JOBID: idOf({ number, index }),
    [isPro ? "PBS_ARRAY_INDEX" : "PBS_ARRAYID"]: index,
    [isPro ? "NCPUS" : "PBS_NUM_PPN"]: amount("ncpus|ppn"),
    MOAB_JOBID: flags["-E"] && `Moab.${number}`,
  });
  const walltime = amount("walltime");
  const request = { name, queue, walltime, walltimeSeconds: walltime && toSeconds(walltime), held: flags["-h"] };
  const number = submit({ ...request, cores: Number(amount("ncpus|ppn")), script, indexes, environment });
  return { number, index: array && "" };
}

function attributes(job) {
  const waiting = job.held ? "H" : "Q";
  const ended = !isPro ? "C" : job.index === undefined ? "F" : "X";
  const status = { cancelled: job.pid && 271, timeout: isPro ? -29 : -11, exited: job.status }[job.end];
  const [day, month, date, year, time] = new Date(job.startedAt).toString().split(" ");
  return {
    Job_Name: isPro || job.index === undefined ? job.name : `${job.name}-${job.index}`,
    job_state: job.end ? ended : job.pid ? "R" : waiting,
    queue: job.queue,
    "Resource_List.walltime": job.walltime,
    [isPro ? "stime" : "start_time"]: job.pid && `${day} ${month} ${date} ${time} ${year}`,
    comment: job.neverRuns
      ? `Can Never Run: Insufficient amount of resource: ncpus (R: ${job.cores} A: 64 T: 64)`
      : undefined,
    [isPro ? "Exit_status" : "exit_status"]: status,
  };
}

function describe(id, fields) {
  const lines = Object.entries(fields).filter(([, value]) => value !== undefined);
  const wrapped = lines.map(([key, value]) => `    ${key} = ${value}`.match(/.{1,78}/g).join("\n\t"));
  console.log(`Job Id: ${id}\n${wrapped.join("\n")}\n`);
}

function complain(status, message) {
  console.error(message);
  process.exitCode = status;
}

const matching = (id) => listJobs().filter((job) => id === idOf(job) || id === idOf({ ...job, index: "" }));
const ids = args.filter((arg) => !arg.startsWith("-"));

const COMMANDS = {
  qsub: () => console.log(idOf(queueJob())),
  qselect() {
    const jobs = listJobs().filter((job) => !isPro || !job.end);
    console.log([...new Set(jobs.map((job) => idOf({ ...job, index: job.index && "" })))].join("\n"));
  },
  qstat() {
    if (!isPro && args.includes("-x")) return console.log("<Data></Data>");
    for (const id of ids) {
      const jobs = matching(id);
      if (jobs.length === 0) complain(153, `qstat: Unknown Job Id ${isPro ? "" : "Error "}${id}`);
      else if (isPro && !args.includes("-x") && jobs.every((job) => job.end)) {
        complain(35, `qstat: ${id} Job has finished, use -x or -H to obtain historical job information`);
      } else {
        if (isPro && id.includes("[]")) describe(id, { Job_Name: jobs[0].name, job_state: "B" });
        if (args.includes("-t") || !id.includes("[]")) for (const job of jobs) describe(idOf(job), attributes(job));
      }
    }
  },
  qdel() {
    for (const id of ids) {
      const jobs = matching(id).filter((job) => !job.end);
      if (jobs.length === 0) complain(153, isPro ? `qdel: Unknown Job Id ${id}` : `qdel: nonexistent job id: ${id}`);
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
