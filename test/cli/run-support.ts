import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT, userProject } from "../support/user-project.js";

/** A project in which `batchpool run` can be run, and its record read as a user would. */
export function runProject(files, onFinished) {
  const { node, directory, write } = userProject(files, onFinished);
  const cli = (args, options) => node([join(ROOT, "dist/cli.js"), ...args], { reject: false, ...options });
  const json = async (...args) => JSON.parse((await cli([...args, "--json"])).stdout);
  return {
    directory,
    write,
    cli,
    run: (args, options) => cli(["run", "--system", "local", ...args], options),
    read: (name) => readFileSync(join(directory, name), "utf8"),
    runs: () => json("runs"),
    /** Of the latest run. */
    tasks: async () => (await json("tasks")).toSorted((a, b) => a.index - b.index),
  };
}
