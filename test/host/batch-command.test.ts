import { expect, onTestFinished, test, vi } from "vitest";
import { runBatchCommand } from "../../src/host/batch-command.js";

test("a command that may not be signalled, as one under sudo, is still given up on at its time limit", async () => {
  const kill = vi.spyOn(process, "kill").mockImplementation(() => {
    throw Object.assign(new Error("kill EPERM"), { code: "EPERM" });
  });
  onTestFinished(() => {
    const [group] = kill.mock.calls[0];
    kill.mockRestore();
    process.kill(group, "SIGKILL");
  });
  expect(await runBatchCommand(["sleep", "600"], { timeoutMs: 10 })).toMatchObject({
    timedOut: true,
    failure: expect.stringMatching(/^sleep gave no answer/),
  });
});
