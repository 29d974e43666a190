// What OpenPBS and Torque have in common: the reserved ports, and the format of `qstat -f`.
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fail } from "./queue.js";

const RESERVED_PORTS = 512;
const PORT_IN_USE_MS = 60_000;
/** Debian's /etc/profile sets this in the login shell that runs a job, whatever `-V` passed on. */
export const LOGIN_PATH = "/usr/local/bin:/usr/bin:/bin";

/** Adds a line to the file `connections`. Where the real command would hang for want of a port, this one fails. */
export function connect(...what) {
  const path = join(process.env.STAND_IN_DIR, "connections");
  appendFileSync(path, `${Date.now()} ${what.join(" ")}\n`);
  const lines = readFileSync(path, "utf8").split("\n");
  const inUse = lines.filter((line) => parseInt(line) > Date.now() - PORT_IN_USE_MS);
  if (inUse.length > RESERVED_PORTS) fail(255, "pbs_iff: cannot connect to host\npbs_iff: all reserved ports in use");
}

export function printRecord(id, fields) {
  const lines = Object.entries(fields).filter(([, value]) => value !== undefined);
  const wrapped = lines.map(([key, value]) => `    ${key} = ${value}`.replace(/.{79}(?=.)/g, "$&\n\t"));
  console.log(`Job Id: ${id}\n${wrapped.join("\n")}\n`);
}

/** As `ctime` prints it. */
export function formatTime(time) {
  if (time === undefined) return undefined;
  const [day, month, date, year, clock] = new Date(time).toString().split(" ");
  return `${day} ${month} ${date} ${clock} ${year}`;
}

export function valueAfter(flag, args) {
  return args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined;
}
