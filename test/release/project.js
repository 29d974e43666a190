import { join } from "node:path";
import { ROOT, userProject } from "../support/user-project.js";
import { installStandIns } from "./stand-ins.js";

/** A user's project with stand-ins for the batch commands in its `bin`, and ways to run the command there. */
export function projectWithStandIns(files, onFinished) {
  const project = userProject(files, onFinished);
  const env = { PATH: installStandIns(join(project.directory, "bin")) };
  const node = (args, options) => project.node(args, { ...options, env: { ...env, ...options?.env } });
  const batchpool = (args, options) => node([join(ROOT, "dist/cli.js"), ...args], options);
  const json = async (args, options) => {
    const { stdout, stderr } = await batchpool([...args, "--json"], { reject: false, ...options });
    if (!stdout) throw new Error(`batchpool ${args.join(" ")} printed nothing. ${stderr}`);
    return JSON.parse(stdout);
  };
  return { ...project, env, node, batchpool, json, path: (...parts) => join(project.directory, ...parts) };
}
