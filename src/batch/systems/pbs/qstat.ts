// Reads `qstat -f`, the one full format that PBS Pro, OpenPBS and Torque share.
import type { JobPhase, JobStatus } from "../../system.js";
import { tagInName, tagInPath } from "../../tags.js";
import { JOB_ID } from "./ids.js";
import { outcomeOfStatus, type PbsName } from "./outcomes.js";

type Fields = Record<string, string | undefined>;

/** The letters of `job_state` in each phase. A job in `M` has moved to another server, which alone knows its phase. */
const PHASES: [JobPhase, string][] = [
  ["pending", "QHWT"],
  ["running", "RSU"],
  ["ending", "E"],
  ["ended", "FXC"],
];
/** The `substate` of a moved job whose new server has reported its end. */
const FINISHED = "92";
/** How long a cluster that grows on demand may take to start a node. */
const NODE_BOOT_MS = 15 * 60_000;

/** A row for each job and each element of an array. Nothing if the output has no record, or one that is cut short. */
export function readQstat(name: PbsName, output: string): JobStatus[] | undefined {
  const unwrapped = output.replaceAll("\n\t", ""); // a tab continues a long line
  const records = withoutVariableLists(unwrapped)
    .split(/^Job Id: */m)
    .slice(1)
    .map(readRecord);
  const isReadable = records.length > 0 && records.every(({ id, fields }) => JOB_ID.test(id) && fields.job_state);
  if (!isReadable) return undefined;
  // An array has a record of its own, before those of its elements.
  return records.filter(({ id }) => !id.includes("[]")).map(({ id, fields }) => readJob(name, id, fields));
}

/**
 * A newline in a variable's value is printed as it is, so a line of the value can look like a field or a new record.
 * The server ends the list with `PBS_O_HOST`.
 */
function withoutVariableLists(output: string): string {
  const [start = "", ...parts] = output.split(/^ +Variable_List = /m);
  const afterLists = parts.map((part) => {
    const listEnd = part.indexOf("\n", part.lastIndexOf(",PBS_O_HOST="));
    return listEnd < 0 ? "" : part.slice(listEnd);
  });
  return start + afterLists.join("");
}

function readRecord(record: string): { id: string; fields: Fields } {
  const fields: Fields = {};
  for (const [, key = "", value] of record.matchAll(/^ +([\w.]+) = (.*)$/gm)) fields[key] ??= value;
  return { id: /^\S*/.exec(record)![0], fields };
}

function readJob(name: PbsName, id: string, fields: Fields): JobStatus {
  const { job_state: state = "", Job_Name: jobName } = fields;
  const index = /\[(\d+)\]/.exec(id)?.[1];
  const givenName = name === "torque" && index ? jobName?.replace(/-\d+$/, "") : jobName; // Torque adds the index
  const job: JobStatus = {
    id,
    name: givenName,
    tag: tagInPath(fields.Submit_arguments ?? fields.submit_args) ?? tagInName(givenName),
    arrayIndex: index ? Number(index) : undefined,
    phase: phaseOf(fields),
    state,
    submittedAt: readTime(fields.ctime),
  };
  if (job.phase === "pending") return { ...job, ...readWait(fields) };
  if (job.phase === "unknown") return job;

  // For an element of which it has no record, PBS prints the fields of the whole array, whose exit status is that of
  // another element. Only an element's own record has `array_id`.
  const isBorrowed = name === "pbs" && index !== undefined && fields.array_id === undefined;
  if (job.phase === "ended" && isBorrowed) {
    const reason = "It has ended or was deleted. PBS has no record of which, as it is an element of an array.";
    return { ...job, outcome: { result: "unknown", state, reason } };
  }
  job.startedAt = readTime(fields.stime ?? fields.start_time);
  job.node = fields.exec_host?.split("/")[0];
  if (job.phase === "ended") {
    return { ...job, outcome: outcomeOfStatus(name, state, Number(fields.Exit_status ?? fields.exit_status)) };
  }
  const walltimeSeconds = fields["Resource_List.walltime"]
    ?.split(":")
    .reduce((sum, part) => sum * 60 + Number(part), 0);
  return { ...job, endsAt: job.startedAt && walltimeSeconds ? job.startedAt + walltimeSeconds * 1000 : undefined };
}

function phaseOf({ job_state: state = "", substate }: Fields): JobPhase {
  if (state === "M" && substate === FINISHED) return "ended";
  return PHASES.find(([, letters]) => state.length === 1 && letters.includes(state))?.[0] ?? "unknown";
}

/** Why a job waits, and whether that can change. */
function readWait(fields: Fields): Partial<JobStatus> {
  const { job_state: state, Hold_Types: holds = "n", comment = "" } = fields;
  const expectedStartAt = readTime(fields["estimated.start_time"]);
  if (/^Can Never Run|too many failed attempts/i.test(comment)) {
    const stuck = "PBS cannot run it as it is. Change what it asks for, or choose another `queue`.";
    return { reason: comment, stuck, mayClearWithinMs: mayGetNewNodes(fields) ? NODE_BOOT_MS : undefined };
  }
  // The elements of a held array are in state Q. A held job keeps the comment that it had before.
  const isHeld = state === "H" || holds !== "n";
  const reason = isHeld && !/\bh[eo]ld\b/i.test(comment) ? "held" : comment || undefined;
  return { reason, expectedStartAt };
}

/**
 * "Can Never Run" is judged by the nodes that exist now. There are two signs that a cluster starts nodes on demand:
 * PBS counts no CPU, memory or node at all, or the job has the resources by which Azure CycleCloud chooses nodes.
 */
function mayGetNewNodes(fields: Fields): boolean {
  const { comment = "" } = fields;
  if (!/^Can Never Run/i.test(comment)) return false;
  const hasNoNodes = /\b(ncpus|mem|nodect) \(R: .* T: 0[a-z]*\)/.test(comment);
  return hasNoNodes || "Resource_List.slot_type" in fields || "Resource_List.ungrouped" in fields;
}

/** qstat prints local time, as `ctime` does. */
function readTime(text = ""): number | undefined {
  return Date.parse(text) || undefined;
}
