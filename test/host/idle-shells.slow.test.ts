// Where /bin/sh is bash, as on RHEL, an exported TMOUT limits every `read`. Debian's is dash, so bash is put in its place.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userProject } from "../support/user-project.js";

const BASH_AS_SH = `
const childProcess = require("node:child_process");
const { spawn } = childProcess;
childProcess.spawn = (file, ...rest) => spawn(file === "/bin/sh" ? __dirname + "/sh" : file, ...rest);
require("node:module").syncBuiltinESMExports();`;

const DRIVER = `
import { readdirSync } from "node:fs";
import { Client, LocalCluster } from "batchpool";
const cluster = new LocalCluster({ cores: 1, directory: "state" });
const client = new Client(cluster, { progress: false });
const { stdout } = await client.exec("sh", ["-c", 'sleep 4; echo "$TMOUT $BATCHPOOL_TASK_ATTEMPT"']);
const hasKeys = readdirSync("state", { recursive: true }).some((path) => path.endsWith("connection.json"));
console.log(stdout, hasKeys);
await cluster.close();`;

test("TMOUT sets off neither a runner's watchdog nor the guardian, and tasks still have it", async () => {
  const { directory, node } = userProject({ "bash-as-sh.cjs": BASH_AS_SH, "driver.js": DRIVER });
  symlinkSync("/bin/bash", join(directory, "sh"));
  const env = { TMOUT: "1", NODE_OPTIONS: `--require ${join(directory, "bash-as-sh.cjs")}` };
  expect((await node(["driver.js"], { env })).stdout).toBe("1 1 true");
});
