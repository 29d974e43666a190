import { readStat } from "../../host/processes.js";
import { asNotice, msSinceNotice } from "../../common/notify.js";
import { countByState } from "../../common/job-labels.js";
import { describe, describeEnd, fit } from "./line.js";
import { SharedStderr } from "./shared-stderr.js";
import type { Reading } from "./totals.js";

export interface Display {
  /** Called a few times a second. */
  show(reading: Reading): void;
  /** Leaves the terminal clean, until the next `show`. */
  hide(): void;
  end(reading: Reading): void;
}

export function openDisplay(): Display {
  return process.stderr.isTTY && process.env.TERM !== "dumb" ? new LiveLine() : new LogLines();
}

const LIVE_AFTER_MS = 1500;
const ERASE_REST = "\x1b[K";

/** One line on a terminal, drawn over itself. It gives way to all other output, and leaves nothing behind. */
class LiveLine implements Display {
  readonly #stderr = new SharedStderr(() => this.hide());
  #shown?: string;

  show(reading: Reading): void {
    if (reading.elapsedMs < LIVE_AFTER_MS || this.#stderr.isMidLine || isInBackground()) return;
    const columns = process.stderr.columns || 80;
    const line = fit(describe(reading, new Date()), reading, columns);
    // A line's width of spaces wraps only if the line has text that we have not seen, which is then kept.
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

/** After `script &`, the terminal is the shell's. */
function isInBackground(): boolean {
  const stat = readStat("self");
  return stat?.foregroundGroup !== undefined && stat.foregroundGroup !== stat.group;
}

const SHORTEST_GAP_MS = 10_000;
const LONGEST_GAP_MS = 600_000;

/** Plain lines, ever further apart, and sooner when the wait for workers takes a turn. */
export class LogLines implements Display {
  readonly #stderr = new SharedStderr(() => {});
  #last?: { elapsedMs: number; situation: string };

  show(reading: Reading): void {
    const { elapsedMs, status } = reading;
    const { elapsedMs: lastMs = 0, situation: before } = this.#last ?? {};
    // A notice of the cluster's has just said more than this line could.
    if (elapsedMs - lastMs < SHORTEST_GAP_MS || msSinceNotice() < SHORTEST_GAP_MS || this.#stderr.isMidLine) return;
    const situation = status.workers > 0 ? "working" : countByState(status.jobs).join();
    if (situation === before && elapsedMs - lastMs < Math.min(2 * lastMs, LONGEST_GAP_MS)) return;
    this.#last = { elapsedMs, situation };
    this.#stderr.write(asNotice(describe(reading, new Date())));
  }

  hide(): void {}

  end(reading: Reading): void {
    if (this.#last && !this.#stderr.isMidLine) this.#stderr.write(asNotice(describeEnd(reading)));
    this.#stderr.release();
  }
}
