import { execa } from "execa";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { packagePath } from "../../../src/common/package.js";
import { joinShell } from "../../../src/common/shell.js";
import { touch, until } from "../../support/local.js";
import { scratchDirectory } from "../../support/scratch.js";

export const COLUMNS = 100;

const PRELUDE = `
import { Client, connect, LocalCluster, SLURMCluster } from ${JSON.stringify(packagePath("dist/index.js"))};
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
const range = (length) => Array.from({ length }, (_, index) => index);
const gate = async (name) => { while (!existsSync(name)) await sleep(20); };
`;

/** Runs a script on a real pseudo-terminal, or with both its streams in one log. In it, `gate(name)` waits for `open(name)`. */
export function runScript(body, { isTerminal = true, redirection = "" } = {}) {
  const cwd = scratchDirectory();
  writeFileSync(join(cwd, "script.mjs"), PRELUDE + body);
  const command = joinShell([process.execPath, "script.mjs"]);
  const options = { cwd, env: { TERM: "xterm", SHELL: "/bin/sh" }, stripFinalNewline: false, reject: false };
  const child = isTerminal
    ? execa("script", ["-qec", `stty cols ${COLUMNS}; ${command} ${redirection}`, "/dev/null"], options)
    : execa("sh", ["-c", `exec ${command} 2>&1`], options);
  onTestFinished(async () => void (child.kill(), await child));
  let output = "";
  child.stdout.on("data", (data) => (output += data));
  return {
    ended: child,
    open: (name) => touch(join(cwd, name)),
    shows: (pattern) =>
      until(() => pattern.test(screenOf(output).join("\n"))).catch(() => {
        throw new Error(`Never saw ${pattern} in ${JSON.stringify(output)}`);
      }),
  };
}

/** The lines that a terminal shows after `output`. */
export function screenOf(output) {
  const lines = [""];
  let column = 0;
  // eslint-disable-next-line no-control-regex
  for (const [token] of output.matchAll(/\x1b\[[\d;]*[a-zA-Z]|[^]/g)) {
    if (token === "\n" || (token.length === 1 && token !== "\r" && column === COLUMNS)) [column] = [0, lines.push("")];
    const line = lines.pop();
    if (token === "\r") column = 0;
    if (token === "\x1b[K") lines.push(line.slice(0, column));
    else if (token.length > 1 || token === "\r" || token === "\n") lines.push(line);
    else lines.push(line.slice(0, column) + token + line.slice(++column));
  }
  return lines.map((line) => line.trimEnd());
}
