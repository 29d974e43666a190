// Turns the records of `scontrol show job` into the figures of jobs, for sites that keep no accounts. The controller
// knows what a job was given and how it ended, but not what it used.
import { readState } from "./job-states.js";
import { readClock, statsOfColumns, type JobStats } from "./sacct.js";

/** A record's first line. The job's name may hold spaces, so it is all the rest of that line. */
const FIRST_LINE = /^JobId=(\d+) (.*?)JobName=(.*)/;

export function readControllerJobs(output: string, now = Date.now()): JobStats[] {
  return output.split(/^(?=JobId=\d)/m).flatMap((record) => readRecord(record, now) ?? []);
}

function readRecord(record: string, now: number): JobStats | undefined {
  const [firstLine, jobId, ids = "", name] = FIRST_LINE.exec(record) ?? [];
  if (firstLine === undefined || jobId === undefined) return undefined;
  const body = record.slice(firstLine.length);
  const field = (key: string): string | undefined => valueIn(body, key);

  const state = field("JobState") ?? "";
  const phase = readState(state)?.phase;
  const nodes = field("NodeList");
  // Until a job has nodes, its start is an estimate and its resources are only a request.
  const hasStarted = phase !== "pending" && nodes !== undefined;
  const runTime = field("RunTime") ?? "";
  const columns = {
    JobID: idAsInSacct(jobId, ids),
    JobName: name,
    State: state,
    ExitCode: field("ExitCode"),
    ElapsedRaw: String(readClock(runTime) ?? runTime),
    Submit: field("SubmitTime"),
    End: phase === "ended" ? field("EndTime") : undefined,
    Timelimit: field("TimeLimit"),
    Partition: field("Partition"),
  };
  const allocation = {
    Start: field("StartTime"),
    AllocTRES: field("AllocTRES") ?? field("TRES"), // its name up to Slurm 22.05
    AllocCPUS: field("NumCPUs"),
    NodeList: nodes,
  };
  return statsOfColumns(hasStarted ? { ...columns, ...allocation } : columns, now);
}

/** `12_3` for an array's element, `12_[4-9]` for the elements that wait, and `12+1` for a heterogeneous job's part. */
function idAsInSacct(jobId: string, ids: string): string {
  const array = valueIn(ids, "ArrayJobId");
  const index = valueIn(ids, "ArrayTaskId") ?? "";
  if (array) return /^\d+$/.test(index) ? `${array}_${index}` : `${array}_[${index}]`;
  const leader = valueIn(ids, "HetJobId");
  return leader ? `${leader}+${valueIn(ids, "HetJobOffset") ?? 0}` : jobId;
}

function valueIn(text: string, key: string): string | undefined {
  const value = new RegExp(`(?:^|\\s)${key}=(\\S+)`).exec(text)?.[1];
  return value === "(null)" ? undefined : value;
}
