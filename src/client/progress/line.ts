// The words of the progress line. It says what is happening. Causes and advice are left to the cluster's notices.
import { countOf, formatCount, formatRate, formatSeconds, formatShare } from "../../common/figures.js";
import { countByState } from "../../common/job-labels.js";
import type { JobView } from "../../protocol/views.js";
import type { ProgressReading } from "./totals.js";

const STATES_SHOWN = 3;
const LONGEST_LABEL = 32;
const BAR_WIDTH = 16;
const DAY_MS = 86_400_000;

export function describeProgress(reading: ProgressReading, now: Date): string {
  const { label } = reading;
  const figures = describeFigures(reading, now);
  return label === undefined ? figures : `${shorten(toPrintable(label), LONGEST_LABEL)}: ${figures}`;
}

function describeFigures(reading: ProgressReading, now: Date): string {
  const { done, failed, total, isTotalFinal, rate, leftMs, elapsedMs, waitedMs, status } = reading;
  const count = total < Infinity ? `${formatCount(done)}/${formatCount(total)} done` : `${formatCount(done)} done`;
  const failures = failed > 0 && `${formatCount(failed)} failed`;
  if (status.workers === 0) {
    const jobs = describeJobs(status.jobs, now) ?? "no workers and no jobs";
    return join(count, failures, `waiting ${formatSeconds(waitedMs)}: ${jobs}`);
  }
  const queued = status.jobs.filter(
    ({ phase, reason, expectedStartAt }) => reason ?? expectedStartAt ?? phase === "pending",
  );
  return join(
    isTotalFinal ? `${count} (${formatShare(done / total)})` : count,
    rate !== undefined && formatRate(rate),
    leftMs === undefined ? `${formatSeconds(elapsedMs)} so far` : `${formatSeconds(Math.max(leftMs, 1000))} left`,
    failures,
    countOf(status.workers, "worker"),
    describeJobs(queued, now),
  );
}

export function describeFinalProgress({ done, failed, elapsedMs }: ProgressReading): string {
  return join(
    `${countOf(done, "task")} done in ${formatSeconds(elapsedMs)}`,
    failed > 0 && `${formatCount(failed)} failed`,
  );
}

/** Adds a bar if there is room, and cuts the line so that it cannot wrap: a wrapped line could not be erased. */
export function fitToTerminal(
  text: string,
  { done, total, isTotalFinal, status }: ProgressReading,
  columns: number,
): string {
  const filled = Math.floor((BAR_WIDTH * done) / total);
  const withBar = `[${"=".repeat(filled).padEnd(BAR_WIDTH)}] ${text}`;
  if (isTotalFinal && status.workers > 0 && withBar.length < columns) return withBar;
  return shorten(text, columns - 1);
}

function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  const shortened = `${text.slice(0, Math.max(0, length - 3))}...`;
  return shortened.slice(0, length);
}

/** For words of the user or of the batch system. Only printable ASCII has a known width, and cannot steer a terminal. */
function toPrintable(text: string): string {
  return text.replaceAll(/[^ -~]/gu, "?");
}

function describeJobs(jobs: readonly JobView[], now: Date): string | undefined {
  if (jobs.length === 0) return undefined;
  const soonest = jobs.reduce((at, job) => Math.min(at, job.expectedStartAt ?? Infinity), Infinity);
  const states = countByState(jobs).slice(0, STATES_SHOWN).join(", ");
  const withNoun = toPrintable(states).replace(/^\d+/, (count) => countOf(Number(count), "job"));
  return join(withNoun, soonest < Infinity && `expected start ${formatMoment(new Date(soonest), now)}`);
}

function formatMoment(moment: Date, now: Date): string {
  const time = moment.toTimeString().slice(0, "12:34".length);
  const isNear = Math.abs(moment.getTime() - now.getTime()) < DAY_MS / 2;
  return isNear ? time : `${moment.toDateString().slice("Mon ".length, "Mon Jan 01".length)} ${time}`;
}

function join(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(", ");
}
