// A master job may wait for hours, and nobody watches it start. So what would end it at once is looked for beforehand.
import { existsSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { invalidOption } from "../common/errors.js";
import { runBatchCommand } from "../host/batch-command.js";

const TYPESCRIPT_FILE = /\.[cm]?tsx?$/;
const CODE_FILE = /\.[cm]?[jt]sx?$/;
/** It must end a word, since Node itself may be in a directory such as /home/julia. */
const OTHER_INTERPRETER = /^#!(?:.*[\s/])?((?:ba|da|z|k|t?c)?sh|python[\d.]*|Rscript|perl[\d.]*|ruby|julia)(?:\s|$)/;
/** With these Node may run what is not JavaScript. */
const CHANGES_LOADING = /(^|\s)(-r|--require|--import|--(experimental-)?(loader|strip-types|transform-types))\b/;
const CHECK_TIMEOUT_MS = 20_000;

/** How a master job starts its program. */
export interface MasterProgram {
  path: string;
  nodeFlags: string[];
  /** Whether the job's node is known to be this process's, set up as here. Only then can it be asked. */
  runsThisNode: boolean;
}

/** Throws `INVALID_OPTION` if the job is sure not to get as far as the program's first line. */
export async function checkProgram({ path, nodeFlags, runsThisNode }: MasterProgram, cwd: string): Promise<void> {
  if (!existsSync(path)) throw invalidOption("script", path, `There is no file ${path}.`);
  const isFile = statSync(path).isFile();
  const interpreter = isFile && !CODE_FILE.test(path) ? OTHER_INTERPRETER.exec(await firstLine(path))?.[1] : undefined;
  if (interpreter) {
    const fix = `It is for ${interpreter}, and a master job runs its script with Node. Submit it yourself, or as a stage.`;
    throw invalidOption("script", path, fix);
  }
  if (!runsThisNode) return;

  const flagProblem = nodeFlags.length > 0 ? await complaintOfNode([...nodeFlags, "--eval", ""], cwd) : undefined;
  if (flagProblem) {
    const fix = `Node does not start with these flags. Correct them, or install what they load.\n${flagProblem}`;
    throw invalidOption("nodeOptions", nodeFlags, fix);
  }

  // `--check` knows plain JavaScript only.
  const isTypeScript = TYPESCRIPT_FILE.test(path);
  const stripsTypes = isTypeScript && Boolean(Reflect.get(process.features, "typescript"));
  if (!isFile || stripsTypes || CHANGES_LOADING.test(nodeFlags.join(" "))) return;
  const problem = await complaintOfNode([...nodeFlags, "--check", path], cwd);
  if (!problem) return;
  const fix = isTypeScript
    ? `Node ${process.version} cannot run TypeScript by itself. Install tsx, and add \`--import=tsx\` to \`nodeOptions\`.`
    : `Node cannot run it. Correct it first.\n${problem}`;
  throw invalidOption("script", path, fix);
}

async function firstLine(path: string): Promise<string> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(256) });
    return buffer.toString("utf8", 0, bytesRead).split("\n")[0]!;
  } finally {
    await file.close();
  }
}

/** What Node says as it fails, without its stack. A Node that is slow or is killed proves nothing. */
async function complaintOfNode(args: string[], cwd: string): Promise<string | undefined> {
  const options = { cwd, env: process.env, timeoutMs: CHECK_TIMEOUT_MS };
  const { exitCode, stderr, timedOut } = await runBatchCommand([process.execPath, ...args], options);
  if (timedOut || !exitCode) return undefined;
  return stderr.split(/^ +at /m)[0]!.trim() || `It exited with ${exitCode}.`;
}
