import { expect, test } from "vitest";
import { answerQuestion, askDaemon } from "../../src/daemon/questions.js";
import { bareScheduler } from "../support/bare.js";

// As release 0.1.0 answers: its jobs have no `phase`.
const STATUS = {
  host: "login1",
  pid: 7,
  version: "0.1.0",
  startedAt: 1,
  connectionFile: "/study/connection.json",
  workersFrom: "slurm jobs",
  idleTimeoutMs: 1000,
  endsInMs: undefined,
  clients: 0,
  tasks: { running: 0, waiting: 0, completed: 0, failed: 0 },
  jobs: [{ id: "1", pool: "default", state: "PENDING", reason: undefined }],
  workers: [],
};

async function daemonThat(handlers) {
  const { server } = await bareScheduler({ answer: (text) => answerQuestion(text, handlers) });
  return (question) => askDaemon(server.connectionFile, question);
}

test("a question reaches its handler with its fields, and an answer keeps the fields of another release", async () => {
  const used = [];
  const status = { ...STATUS, addedLater: true };
  const use = (fields) => {
    used.push(fields);
    return null;
  };
  const ask = await daemonThat({ use, status: () => status });
  await ask({ type: "use", idleTimeoutMs: 5 });
  expect(used).toEqual([{ idleTimeoutMs: 5 }]);
  expect(await ask({ type: "status" })).toEqual(status);
});

test("what either side cannot read is an error that names it", async () => {
  const ask = await daemonThat({ status: () => ({ ...STATUS, tasks: { ...STATUS.tasks, failed: "none" } }) });
  await expect(ask({ type: "status" })).rejects.toMatchObject({
    code: "VERSION_MISMATCH",
    message: expect.stringContaining("`tasks.failed` is 'none'"),
  });
  await expect(ask({ type: "constructor" })).rejects.toThrow("does not know the question { type: 'constructor' }");
  await expect(ask({ type: "use", idleTimeoutMs: "1h" })).rejects.toThrow('"1h"');
});
