import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readlinkSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { HeartbeatWatch, isAlive, startHeartbeat } from "../../src/host/heartbeat.js";
import { hasEndedByPid, identifyProcess, isRunning, thisProcess } from "../../src/host/process-identity.js";
import { readStat } from "../../src/host/processes.js";
import { scratchDirectory } from "../support/scratch.js";

// Sites hide parts of /proc in ways that take root to set up, so here the reads fail instead.
const hidden = vi.hoisted(() => ({ prefix: undefined }));
vi.mock("node:fs", async (original) => {
  const fs = await original();
  const readFileSync = (path, options) =>
    fs.readFileSync(hidden.prefix && String(path).startsWith(hidden.prefix) ? "/proc/no-such-file" : path, options);
  return { ...fs, readFileSync };
});

function hide(prefix) {
  hidden.prefix = prefix;
  onTestFinished(() => {
    hidden.prefix = undefined;
  });
}

const onLinux = test.runIf(process.platform === "linux");
const ELSEWHERE = { host: "login2", boot: "other", pid: 77, started: "1" };

function startChild(program = "cat", args = []) {
  const child = spawn(program, args);
  onTestFinished(() => void child.kill());
  return child;
}

async function endedProcess() {
  const child = startChild();
  const identity = identifyProcess(child.pid);
  expect(isRunning(identity)).toBe(true);
  child.kill();
  await once(child, "exit");
  return identity;
}

test("a process runs until it ends, and a later one with its pid is not taken for it", async () => {
  expect(isRunning(await endedProcess())).toBe(false);
  expect(isRunning({ ...thisProcess(), started: "1" })).toBe(false);
});

test("nothing is claimed about another host, another boot, or a pid with no start time", async () => {
  const ended = await endedProcess();
  expect(isRunning({ ...ended, host: "login2" })).toBeUndefined();
  expect(isRunning({ ...ended, boot: "other" })).toBeUndefined();
  expect(isRunning({ ...thisProcess(), started: "" })).toBeUndefined();
});

onLinux("an identity is spelled as format 1 stores it", () => {
  const bootId = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  const started = spawnSync("awk", ["{ print $(NF - 30) }", `/proc/${process.pid}/stat`], { encoding: "utf8" }).stdout;
  expect(thisProcess()).toMatchObject({
    boot: `${bootId} ${readlinkSync("/proc/self/ns/pid")}`,
    started: started.trim(),
  });
});

onLinux("a process that nobody has collected has ended", async () => {
  const parent = startChild("sh", ["-c", "sleep 300 & echo $!; exec cat"]);
  const [line] = await once(parent.stdout, "data");
  const identity = identifyProcess(Number(line));
  // The shell would collect it.
  await expect.poll(() => readFileSync(`/proc/${parent.pid}/comm`, "utf8")).toBe("cat\n");
  process.kill(identity.pid, "SIGKILL");
  await expect.poll(() => readStat(identity.pid)?.isZombie).toBe(true);
  expect(isRunning(identity)).toBe(false);
});

onLinux("without /proc/sys, processes are still told apart", async () => {
  hide("/proc/sys");
  expect(thisProcess().boot).toMatch(/^ pid:/);
  expect([isRunning(thisProcess()), isRunning(await endedProcess())]).toEqual([true, false]);
});

onLinux("a process that /proc hides is not taken for dead", () => {
  const identity = identifyProcess(startChild().pid);
  hide(`/proc/${identity.pid}/`);
  expect(isRunning(identity)).toBeUndefined();
});

test("a record with only a pid has ended if the pid is free, or if it is from before the last boot", async () => {
  const { host, pid } = thisProcess();
  const ended = await endedProcess();
  expect([hasEndedByPid(host, ended.pid, Date.now()), hasEndedByPid(host, pid, 0)]).toEqual([true, true]);
  expect([hasEndedByPid(host, pid, Date.now()), hasEndedByPid("login2", ended.pid, 0)]).toEqual([false, false]);
});

function scratchFile() {
  const path = join(scratchDirectory(), "record");
  writeFileSync(path, "");
  return path;
}

test("a process on another host is alive while its heartbeat touches its file", async () => {
  const path = scratchFile();
  const stop = startHeartbeat(path);
  expect(await isAlive(ELSEWHERE, path)).toBe(true);
  stop();
  utimesSync(path, 0, 0);
  expect(await isAlive(ELSEWHERE, path)).toBe(false);
});

test("a watch takes any change of the time for a beat, and silence or a missing file for none", () => {
  const path = scratchFile();
  const [patient, overdue] = [60_000, 0].map((silenceMs) => new HeartbeatWatch(path, silenceMs));
  expect([patient.look(), overdue.look()]).toEqual([undefined, false]);
  utimesSync(path, 0, 0);
  expect([patient.look(), overdue.look()]).toEqual([true, true]);
  rmSync(path);
  expect(patient.look()).toBe(false);
});
