// For *.site.test.ts. These run outside the site lab, whose emulated machine is too slow for vitest, and send it programs.
import { cpSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { execa } from "execa";
import { scratchDirectory } from "../support/scratch.js";
import { ROOT } from "../support/user-project.js";

const SITE_LAB = join(ROOT, "test/lab/site-lab");

/** Runs one of site-lab's commands, such as `run squeue`, and gives what it printed. */
export async function siteLab(...words) {
  return (await execa(SITE_LAB, words, { stdin: "ignore" })).stdout;
}

/** Puts the built package and its dependencies in the home of the lab's user, unless another file has. For `beforeAll`. */
export async function installAtSite() {
  const installed = await siteLab("run", "sh", "-c", "if [ -e package.json ]; then echo yes; fi");
  if (installed === "yes") return;
  let remove;
  const home = scratchDirectory((callback) => (remove = callback));
  try {
    const { stdout } = await execa("npm", ["ls", "--omit=dev", "--all", "--parseable"], { cwd: ROOT });
    const [, ...dependencies] = stdout.split("\n");
    for (const path of dependencies) cpSync(path, join(home, relative(ROOT, path)), { recursive: true });
    for (const name of ["package.json", "dist", "templates"]) {
      cpSync(join(ROOT, name), join(home, "node_modules/batchpool", name), { recursive: true });
    }
    writeFileSync(join(home, "package.json"), '{ "type": "module" }');
    await siteLab("put", home);
  } finally {
    remove();
  }
}

/** Saves a module in the user's home, runs it on the login host, and gives the JSON that it printed last. */
export async function runAtSite(name, source) {
  const output = await siteLab("run", "sh", "-c", 'printf %s "$1" >"$0" && exec node "$0"', `${name}.js`, source);
  return JSON.parse(output.split("\n").at(-1));
}
