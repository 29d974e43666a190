import { expect, onTestFinished, test, vi } from "vitest";
import { LazyTimer } from "../../src/worker/lazy-timer.js";
import { hostClock } from "../../src/protocol/pipe/messages.js";

test.each([
  ["later", 5, 40],
  ["earlier", 3_600_000, 5],
])("an alarm that is set again for %s rings for that, and not before", async (_, firstMs, secondMs) => {
  const alarm = new LazyTimer();
  const start = hostClock();
  const rung = await new Promise((resolve) => {
    alarm.set(start + firstMs, () => resolve("the first"));
    alarm.set(start + secondMs, () => resolve(hostClock() >= start + secondMs ? "the second" : "early"));
  });
  expect(rung).toBe("the second");
});

test("an alarm for a time that has passed rings, and gives Node no negative delay to warn of", async () => {
  const spy = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => spy.mockRestore());
  await new Promise<void>((resolve) => new LazyTimer().set(hostClock() - 100, resolve));
  expect(spy.mock.calls[0][1]).toBe(0);
});
