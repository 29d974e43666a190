let lastNoticeAt = -Infinity;

/** Tells the user something that they did not ask about, on stderr. */
export function notify(message: string): void {
  lastNoticeAt = performance.now();
  process.stderr.write(asNotice(message));
}

/** The line that `notify` writes. */
export function asNotice(message: string): string {
  return `batchpool: ${message}\n`;
}

/** The time since `notify` was last called. Infinite if it never was. */
export function msSinceNotice(): number {
  return performance.now() - lastNoticeAt;
}
