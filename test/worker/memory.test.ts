import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { localClient, until } from "../support/local.js";

const residentKiB = (pid) => Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]);

test("a runner that falls idle gives back the memory of its garbage, and keeps what its tasks keep", async () => {
  const { client } = await localClient();
  const pid = await client.submit(() => {
    globalThis.kept = Array.from({ length: 2e6 }, (_, index) => ({ index })).length;
    return process.pid;
  });
  const busyKiB = residentKiB(pid);
  await until(() => residentKiB(pid) < 0.6 * busyKiB);
  expect(await client.submit(() => [process.pid, globalThis.kept])).toEqual([pid, 2e6]);
});
