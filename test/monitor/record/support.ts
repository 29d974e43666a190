import { join } from "node:path";
import { execa } from "execa";
import { ROOT, userProject } from "../../support/user-project.js";

export const NONE = { done: 0, cached: 0, failed: 0, cancelled: 0, cutOff: 0, running: 0, waiting: 0 };

/** A project whose `main.js` runs `body`, which has `cluster` and `client`. */
export function recordedProject(body, clusterOptions = {}, onFinished) {
  const project = userProject(
    {
      "main.js": `import { Client, LocalCluster } from "batchpool";
const cluster = new LocalCluster(${JSON.stringify({ cores: 1, ...clusterOptions })});
const client = new Client(cluster, { progress: false });
${body}`,
    },
    onFinished,
  );
  const batchpool = (...words) =>
    execa(process.execPath, [join(ROOT, "dist/cli.js"), ...words], { cwd: project.directory, reject: false });
  const json = async (...words) => JSON.parse((await batchpool(...words, "--json")).stdout);
  return { ...project, batchpool, json };
}
