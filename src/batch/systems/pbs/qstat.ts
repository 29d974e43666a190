// Reads `qstat -f`, the one full format that PBS Pro, OpenPBS and Torque share.
import { outcomeOfExit } from "../../outcome.js";
import type { JobOutcome, JobPhase, JobStatus } from "../../system.js";
import { tagInName } from "../../tags.js";

export type PbsName = "pbs" | "torque";

/** The letters of `job_state` in each phase. */
const PHASES: [JobPhase, string][] = [
  ["pending", "QHWT"],
  ["running", "RSU"],
  ["ending", "E"],
  ["ended", "FXC"],
];

/** A negative exit status is the system's own verdict. */
const VERDICTS: Record<PbsName, Record<number, JobOutcome["result"] | undefined>> = {
  pbs: { [-29]: "timeout", [-28]: "timeout", [-27]: "out-of-memory", [-26]: "out-of-memory", [-20]: "lost" },
  torque: { [-12]: "timeout", [-11]: "timeout", [-10]: "out-of-memory" },
};
const SIGNAL_BASE = 256;
const SIGTERM = 15;

export function readQstat(name: PbsName, output: string): JobStatus[] {
  const [, ...records] = output.replaceAll("\n\t", "").split(/^Job Id: */m); // a tab continues a long line
  return records.flatMap((record) => {
    const id = /^\S*/.exec(record)![0];
    const fields = [...record.matchAll(/^ +([\w.]+) = (.*)$/gm)].map(([, key = "", value]) => [key, value] as const);
    // An array has a record of its own, before those of its elements.
    return id.includes("[]") ? [] : readJob(name, id, Object.fromEntries(fields));
  });
}

function readJob(name: PbsName, id: string, fields: Record<string, string | undefined>): JobStatus {
  const { job_state: state = "", Job_Name: jobName = "", comment } = fields;
  const index = /\[(\d+)\]/.exec(id)?.[1];
  const phase = PHASES.find(([, letters]) => state.length === 1 && letters.includes(state))?.[0] ?? "unknown";
  const tag = tagInName(name === "torque" && index ? jobName.replace(/-\d+$/, "") : jobName); // Torque adds the index
  const job: JobStatus = { id, tag, arrayIndex: index ? Number(index) : undefined, phase, state };
  if (phase === "pending") {
    const isStuck = /^Can Never Run|too many failed attempts/i.test(comment ?? "");
    const stuck = isStuck
      ? "PBS cannot run it as it is. Change what it asks for, or choose another `queue`."
      : undefined;
    const reason = comment ?? (state === "H" ? "held" : undefined);
    return { ...job, reason, stuck, expectedStartAt: readTime(fields["estimated.start_time"]) };
  }
  const startedAt = readTime(fields.stime ?? fields.start_time);
  if (phase === "ended") return { ...job, startedAt, outcome: readEnd(name, state, fields) };
  const walltimeSeconds = fields["Resource_List.walltime"]
    ?.split(":")
    .reduce((sum, part) => sum * 60 + Number(part), 0);
  return { ...job, startedAt, endsAt: startedAt && walltimeSeconds ? startedAt + walltimeSeconds * 1000 : undefined };
}

function readEnd(name: PbsName, state: string, fields: Record<string, string | undefined>): JobOutcome {
  const status = Number(fields.Exit_status ?? fields.exit_status);
  if (Number.isNaN(status)) return { result: state === "X" ? "unknown" : "cancelled", state };
  if (status < 0) return { result: VERDICTS[name][status] ?? "failed", state, reason: `Its exit status is ${status}.` };
  if (status < SIGNAL_BASE) return outcomeOfExit(state, status);
  const signal = status - SIGNAL_BASE;
  return { result: signal === SIGTERM ? "cancelled" : "failed", state, signal };
}

/** qstat prints local time, as `ctime` does. */
function readTime(text = ""): number | undefined {
  return Date.parse(text) || undefined;
}
