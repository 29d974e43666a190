import { Client, LocalCluster, PBSCluster } from "batchpool";
import { expect, onTestFinished, test } from "vitest";
import { readLinkedMpi } from "../../src/runner/mpi/flavour.js";
import { SrunMessages } from "../../src/runner/mpi/srun-messages.js";
import { divideCpus } from "../../src/worker/mpi.js";
import { scratchDirectory } from "../support/scratch.js";

function clientOf(Class, options) {
  const cluster = new Class({ directory: scratchDirectory(), ...options });
  onTestFinished(() => cluster.close());
  return new Client(cluster, { progress: false });
}

test("functions take no ranks, and each node needs one", async () => {
  const client = clientOf(LocalCluster);
  const onlyPrograms = /Only a program can be started as MPI ranks/;
  await expect(client.with({ ranks: 2 }).submit(() => 1)).rejects.toThrow(onlyPrograms);
  await expect(client.map((x) => x, [1], { nodes: 2 })).rejects.toThrow(onlyPrograms);
  expect(() => client.stream((x) => x, [1], { ranks: 2 })).toThrow(onlyPrograms);
  await expect(client.with({ nodes: 3 }).exec("true", [], { ranks: 2 })).rejects.toThrow(/Each node needs a rank/);
  expect(() => new LocalCluster({ mpiLauncher: "mpirun" })).toThrow(/\{ranks\}/);
});

test("on PBS, a task of several nodes is refused at once, with the way out", async () => {
  const client = clientOf(PBSCluster, { cores: 2, nodes: 2, launcher: "pbsdsh --", host: "127.0.0.1" });
  await expect(client.exec("true", [], { ranks: 4 })).rejects.toMatchObject({
    code: "UNSATISFIABLE",
    message: expect.stringMatching(/ranks stay on one node.*`mpiLauncher`/),
  });
});

test.each([
  [["libmpi.so.40", "libopen-rte.so.40", "libopen-pal.so.40"], "Open MPI", ["pmix", "pmi2"]],
  [["libmpi.so.40", "libopen-pal.so.80", "libpmix.so.2"], "Open MPI", ["pmix"]],
  [["libmpich.so.12"], "MPICH", ["pmi2"]],
  [["libmpi.so.12", "libpmix.so.2"], "MPICH", ["pmix"]],
  [["libmpi_cray.so.12"], undefined, undefined],
])("a program with %j is of %s", (libraries, family, plugins) => {
  const ldd = libraries.map((name) => `\t${name} => /opt/an mpi/lib/${name} (0x00007f1d1e000000)\n`).join("");
  expect(readLinkedMpi(ldd)).toEqual(family && { family, plugins, binDirectory: "/opt/an mpi/bin" });
});

test("ranks are bound only where the job has its CPUs to itself", () => {
  expect(divideCpus([2, 34, 3, 35], 2, 4)).toEqual([
    [2, 34],
    [3, 35],
  ]);
  expect(divideCpus([0, 1, 2, 3], 2, 2)).toBeUndefined();
  expect(divideCpus([0, 1], 4, 4)).toBeUndefined();
});

test("a step fails as the rank did that srun has not stopped itself, however its messages are cut", () => {
  const messages = new SrunMessages("1");
  const stderr = "srun: error: n1: tasks 0-1: Terminated\nsrun: error: n2: task 2: Segmentation fault (core dumped)\n";
  for (const character of stderr) messages.read(character);
  expect(messages.correct({ exitCode: 143 })).toEqual({ signal: "SIGSEGV" });
  expect(messages.correct({ exitCode: 0 })).toEqual({ exitCode: 0 });
});

test("a step that Slurm has cancelled is no success, although its ranks exit with 0", () => {
  const messages = new SrunMessages("1");
  messages.read("slurmstepd: error: *** STEP 71.0 ON node1 CANCELLED AT 2026-12-30T12:00:00 ***\n");
  expect(messages.correct({ exitCode: 0 })).toEqual({ exitCode: 0 });
  const stderr = "slurmstepd-node1: error: *** STEP 1.1 ON node1 CANCELLED AT 2026-12-31T15:37:26 ***\nsaved\n";
  for (const character of stderr) messages.read(character);
  expect(messages.correct({ exitCode: 0 })).toEqual({ signal: "SIGTERM" });
});

test("a step of which a rank has not started fails, although srun exits with 0", () => {
  const messages = new SrunMessages("1");
  messages.read("srun: error: task 1 launch failed: Unspecified error\n");
  expect(messages.correct({ exitCode: 0 })).toEqual({
    startError: { message: expect.stringMatching(/task 1 launch failed/) },
  });
});
