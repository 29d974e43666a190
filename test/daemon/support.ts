import { execa } from "execa";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { programPath } from "../../src/common/package.js";

export const STATE = `.batchpool/scheduler-${process.getuid()}`;

/** The `batchpool` command in a project, after `prefix`, such as the words that run it on another host. */
export function commandIn(directory, prefix = []) {
  const [program, ...words] = [...prefix, process.execPath, programPath("cli.js")];
  const batchpool = (args, options = {}) => execa(program, [...words, ...args], { cwd: directory, ...options });
  const json = async (...args) => JSON.parse((await batchpool([...args, "--json"])).stdout);
  return { batchpool, status: () => json("status"), stop: () => json("stop") };
}

export function leaseOf(directory) {
  const names = readdirSync(join(directory, STATE)).filter((name) => /^lease-\d+\.json$/.test(name));
  const path = join(directory, STATE, names.at(-1));
  return { path, names, ...JSON.parse(readFileSync(path, "utf8")) };
}
