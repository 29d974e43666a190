let lastNoticeAt = -Infinity;
let deliver = (message: string): void => void process.stderr.write(asNotice(message));

/** For a client in a task, since nobody watches a runner's stderr. */
export function redirectNotices(to: (message: string) => void): void {
  deliver = to;
}

/** Tells the user something that they did not ask about, on stderr. */
export function notify(message: string): void {
  lastNoticeAt = performance.now();
  deliver(message);
}

const noticesGiven = new Set<string>();

/** Like `notify`, but silent if this process has given a notice with this `key` before. */
export function notifyOnce(key: string, message: string): void {
  if (noticesGiven.has(key)) return;
  noticesGiven.add(key);
  notify(message);
}

/** The line that `notify` writes. */
export function asNotice(message: string): string {
  return `batchpool: ${message}\n`;
}

/** The time since `notify` was last called. Infinite if it never was. */
export function msSinceNotice(): number {
  return performance.now() - lastNoticeAt;
}
