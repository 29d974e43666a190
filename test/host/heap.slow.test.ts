import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { localClient, until } from "../support/local.js";

const residentKiB = (pid) => Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);

test("a runner that falls idle gives back the memory of its garbage, and keeps what its tasks keep", async () => {
  const { client } = await localClient();
  const pid = await client.submit(() => {
    globalThis.kept = Array.from({ length: 2e6 }, (_, index) => ({ index }));
    return process.pid;
  });
  // Measured while the list is held, since V8 may collect some garbage of its own accord at any time.
  const busyKiB = residentKiB(pid);
  await client.submit(() => (globalThis.kept = globalThis.kept.length));
  await until(() => residentKiB(pid) < 0.6 * busyKiB);
  expect(await client.submit(() => [process.pid, globalThis.kept])).toEqual([pid, 2e6]);
});
