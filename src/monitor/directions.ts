import { hostname } from "node:os";
import { notify } from "../common/notify.js";
import { quoteShell } from "../common/shell.js";

/** Says how to reach a dashboard that listens on `host`. Its token is shown on a terminal, and never put in a log. */
export function giveDirections(url: string, host = hostname()): void {
  const { port, origin } = new URL(url);
  const user = process.env.USER ?? process.env.LOGNAME;
  const where = process.stderr.isTTY ? url : `${origin} (open the URL that you were given: it has the token)`;
  const tunnel = `ssh -L ${port}:127.0.0.1:${port} -N ${quoteShell(user ? `${user}@${host}` : host)}`;
  notify(`The dashboard is at ${where}\n  From another machine, first run: ${tunnel}`);
}
