import { readStat } from "../../host/processes.js";
import { asNotice, msSinceNotice } from "../../common/notify.js";
import { countByState } from "../../common/job-labels.js";
import { describeProgress, describeFinalProgress, fitToTerminal } from "./line.js";
import { SharedStderr } from "./shared-stderr.js";
import type { ProgressReading } from "./totals.js";

export interface ProgressDisplay {
  /** Called a few times a second. */
  show(reading: ProgressReading): void;
  /** Leaves the terminal clean, until the next `show`. */
  hide(): void;
  end(reading: ProgressReading): void;
}

export function openProgressDisplay(): ProgressDisplay {
  return process.stderr.isTTY && process.env.TERM !== "dumb" ? new LiveLine() : new LogLines();
}

const LIVE_AFTER_MS = 1500;
const ERASE_REST = "\x1b[K";

/** One line on a terminal, drawn over itself. It gives way to all other output, and leaves nothing behind. */
class LiveLine implements ProgressDisplay {
  readonly #stderr = new SharedStderr(() => this.hide());
  #shown?: string;

  show(reading: ProgressReading): void {
    if (reading.elapsedMs < LIVE_AFTER_MS || this.#stderr.isMidLine || isInBackground()) return;
    const columns = process.stderr.columns || 80;
    const line = fitToTerminal(describeProgress(reading, new Date()), reading, columns);
    // Another process may have left text on this line. A full width of spaces wraps only then, and so keeps that text.
    const freshLine = this.#shown === undefined ? " ".repeat(process.stderr.columns || 0) : "";
    if (line !== this.#shown) this.#stderr.write(`${freshLine}\r${line}${ERASE_REST}`);
    this.#shown = line;
  }

  hide(): void {
    if (this.#shown !== undefined) this.#stderr.write(`\r${ERASE_REST}`);
    this.#shown = undefined;
  }

  end(): void {
    this.hide();
    this.#stderr.release();
  }
}

/** A script that was started with `&` must not draw over the shell's prompt. */
function isInBackground(): boolean {
  const stat = readStat("self");
  return stat?.foregroundGroup !== undefined && stat.foregroundGroup !== stat.group;
}

const SHORTEST_GAP_MS = 10_000;
const LONGEST_GAP_MS = 600_000;

/** Plain lines for a log. They come ever further apart, but sooner when the reason for waiting changes. */
export class LogLines implements ProgressDisplay {
  readonly #stderr = new SharedStderr();
  #last?: { elapsedMs: number; situation: string };

  show(reading: ProgressReading): void {
    const { elapsedMs, status } = reading;
    const lastMs = this.#last?.elapsedMs ?? 0;
    const gapMs = elapsedMs - lastMs;
    if (gapMs < SHORTEST_GAP_MS || this.#stderr.isMidLine) return;
    // A recent notice from the cluster has said more than this line could.
    if (msSinceNotice() < SHORTEST_GAP_MS) return;
    const situation = status.workers > 0 ? "working" : countByState(status.jobs).join();
    if (situation === this.#last?.situation && gapMs < Math.min(2 * lastMs, LONGEST_GAP_MS)) return;
    this.#last = { elapsedMs, situation };
    this.#stderr.write(asNotice(describeProgress(reading, new Date())));
  }

  hide(): void {}

  end(reading: ProgressReading): void {
    if (this.#last && !this.#stderr.isMidLine) this.#stderr.write(asNotice(describeFinalProgress(reading)));
    this.#stderr.release();
  }
}
