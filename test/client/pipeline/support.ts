import { Client } from "batchpool";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { localClient } from "../../support/local.js";

/** A cluster, and a directory of `files` in which commands run. */
export async function pipelineRig(files = {}, { cores = 2, jobs = 1 } = {}) {
  const { cluster, client, directory } = await localClient({ cores }, jobs);
  const notices = [];
  const spy = vi.spyOn(process.stderr, "write").mockImplementation((text) => notices.push(String(text)) > 0);
  onTestFinished(() => spy.mockRestore());
  const path = (name) => join(directory, name);
  const write = (name, text, mode) => {
    fs.mkdirSync(dirname(path(name)), { recursive: true });
    fs.writeFileSync(path(name), text, { mode });
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  const shell = (by) => (code, options) => by.exec("sh", ["-c", code], { cwd: directory, ...options });

  /** Does what one run of a script would, with a client of its own. Gives the state of each future that `submit` gives. */
  async function run(submit, options = {}) {
    const own = new Client(cluster, { progress: false, ...options });
    try {
      const futures = [submit(shell(own), own)].flat();
      await Promise.allSettled(futures);
      return await Promise.all(futures.map(async (future) => (await future.info()).state));
    } finally {
      await own.close();
    }
  }

  return {
    cluster,
    client,
    directory,
    path,
    write,
    run,
    sh: shell(client),
    read: (name) => fs.readFileSync(path(name), "utf8"),
    exists: (name) => fs.existsSync(path(name)),
    /** What has been said since the last call, with paths from the directory. */
    takeNotices: () => notices.splice(0).join("").replaceAll(`${directory}/`, "").replaceAll("batchpool: ", ""),
    cacheDirectory: path(`cluster/cache-${process.getuid()}`),
  };
}

/** Shell code that waits until the test creates the file `gate`. */
export const WAIT = "until [ -e gate ]; do sleep 0.01; done";

export const errorOf = (promise) =>
  promise.then(
    () => Promise.reject(new Error("It succeeded.")),
    (error) => error,
  );
