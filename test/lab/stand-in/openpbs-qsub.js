// OpenPBS's qsub, with the refusals and exit statuses that a real one gave.
import { readFileSync } from "node:fs";
import { connect, LOGIN_PATH } from "./pbs-common.js";
import { fail, isFull, QUEUES, range, readOptions, submit, toSeconds } from "./queue.js";

export const DEFAULT_SERVER = "pbs-1.lab";
const MAX_ARRAY_SIZE = 10_000;
const MAX_WALLTIME_SECONDS = 30 * 86_400;

const COUNT = /^\d+$/;
const CHUNK_RESOURCES = { ncpus: COUNT, ngpus: COUNT, mem: /^\d+[kmg]b$/ };
const RESOURCES = {
  ...CHUNK_RESOURCES,
  select: /^\d+:/,
  nodes: /^\d+(:ppn=\d+)?$/,
  place: /^(free|pack|scatter)$/,
  walltime: /^\d+(:\d\d){0,2}$/,
};

export const idOf = ({ number, index, server }) => `${number}${index === undefined ? "" : `[${index}]`}.${server}`;

const splitPair = (text) => text.split(/=(.*)/s, 2);

/** The job's `Resource_List`. Of two requests for one resource, the first counts. */
function readResources(options) {
  const requests = options.filter(([flag]) => flag === "-l").flatMap(([, list]) => list.split(","));
  const resources = Object.fromEntries(requests.toReversed().map(splitPair));
  for (const [name, value] of Object.entries(resources)) {
    if (!RESOURCES[name]) fail(187, `qsub: Unknown resource Resource_List.${name}`);
    if (!RESOURCES[name].test(value)) fail(166, `qsub: Illegal attribute or resource value Resource_List.${name}`);
    if (name in CHUNK_RESOURCES && (resources.select || resources.place)) {
      fail(5, `qsub: "-lresource=" cannot be used with "select" or "place", resource is: ${name}`);
    }
  }
  const [nodect = "1", ...chunk] = (resources.select ?? resources.nodes?.replace("ppn", "ncpus"))?.split(":") ?? [];
  for (const [name, value] of chunk.map(splitPair)) {
    if (!CHUNK_RESOURCES[name]) fail(187, `qsub: Unknown resource: ${name}`);
    resources[name] = value;
  }
  if (toSeconds(resources.walltime ?? "0") > MAX_WALLTIME_SECONDS) {
    fail(188, "qsub: Job violates queue and/or server resource limits");
  }
  return { ncpus: "1", place: "free", ...resources, nodect };
}

function readIndexes(array, isRerunnable) {
  if (!array) return [undefined];
  const [first, last, step] = array.split(/[-:]/).map(Number);
  if (first >= last) fail(2, "qsub: illegal -J value");
  if (!isRerunnable) fail(2, "qsub:  cannot submit non-rerunable Array Job");
  if (last > MAX_ARRAY_SIZE) fail(3, "qsub: Array job exceeds server or queue size limit");
  return range(first, last, step);
}

export function qsub(args) {
  const submitArguments = args.join(" ");
  const script = readFileSync(args.at(-1), "utf8");
  const withValue = ["-N", "-q", "-A", "-l", "-o", "-e", "-j", "-r", "-J", "-a"];
  const options = readOptions("#PBS", script, args.slice(0, -1), { withValue, alone: ["-V", "-h"] });
  const { "-N": name, "-q": destination = "batch", "-J": array, "-o": output, ...flags } = Object.fromEntries(options);
  const [queue, server = DEFAULT_SERVER] = destination.split("@");
  const isRerunnable = flags["-r"] !== "n";

  if (!/^[\w.+-]+$/.test(name)) fail(2, "qsub: illegal -N value");
  if (name.length > 236) fail(2, "qsub: Job name is too long ");
  const indexes = readIndexes(array, isRerunnable);
  connect("qsub");
  const resources = readResources(options);
  if (!QUEUES.includes(queue)) fail(170, "qsub: Unknown queue");
  if (isFull(queue, indexes.length)) fail(38, "qsub: would exceed queue generic's per-user limit");

  const number = submit({
    ...{ name, queue, server, resources, isRerunnable, submitArguments, script, indexes },
    firstNumber: 0,
    cores: Number(resources.ncpus),
    walltimeSeconds: resources.walltime && toSeconds(resources.walltime),
    held: flags["-h"],
    waitsUntil: flags["-a"],
    loginPath: LOGIN_PATH,
    systemLog: (number, index) => (output?.endsWith("/") ? `${output}${idOf({ number, index, server })}.OU` : output),
    environment: (number, index) => ({
      ...(flags["-V"] && process.env),
      PBS_O_PATH: process.env.PATH,
      PBS_JOBID: idOf({ number, index, server }),
      PBS_ARRAY_INDEX: index,
      NCPUS: resources.ncpus,
    }),
  });
  console.log(idOf({ number, index: array && "", server }));
}
