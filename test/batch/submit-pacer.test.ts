import fc from "fast-check";
import { expect, test } from "vitest";
import { SubmitPacer } from "../../src/batch/submit-pacer.js";

/** A pacer, and `reply`, which makes a submission of `count` jobs at `now` and gives it that status at once. */
function newPacer(options) {
  const pacer = new SubmitPacer(options);
  const reply = (status, now, { count = 1, sentAt = now, tag = "tag", isQueueEmpty } = {}) =>
    pacer.onReply({ tag, count, sentAt }, { status, ids: [], error: new Error(status), isQueueEmpty }, now);
  const miss = (askedAt, now = askedAt) => pacer.onQuery("tag", { isFound: false, askedAt }, now);
  return { pacer, reply, miss };
}

test("a refusal is final if no job has been accepted", () => {
  expect(newPacer().reply("refused", 0)).toBe("giveUp");
});

test("after a success, refusals are retried after 2 s and 4 s, and the third is final", () => {
  const { pacer, reply } = newPacer();
  expect(reply("accepted", 0)).toBe("queued");
  expect(reply("refused", 1000)).toBe("retry");
  expect([pacer.maySubmit(2999), pacer.maySubmit(3000)]).toEqual([false, true]);
  expect(reply("refused", 3000)).toBe("retry");
  expect(pacer.pausedUntil).toBe(7000);
  expect(reply("refused", 7000)).toBe("giveUp");
});

test("a success between refusals starts their count again", () => {
  const { pacer, reply } = newPacer();
  pacer.onAcceptedElsewhere();
  const statuses = ["refused", "refused", "accepted", "refused", "refused"];
  const verdicts = statuses.map((status, step) => reply(status, step * 10_000));
  expect(verdicts).toEqual(["retry", "retry", "queued", "retry", "retry"]);
});

test("submissions that were under way together count as one failure, and the next goes alone", () => {
  const { pacer, reply } = newPacer();
  reply("accepted", 0);
  expect(pacer.submissionsAtOnce).toBe(4);
  const verdicts = [20, 21, 22, 23].map((now) => reply("refused", now, { sentAt: 10 }));
  expect(verdicts).toEqual(["retry", "retry", "retry", "retry"]);
  expect(pacer).toMatchObject({ failuresInARow: 1, pausedUntil: 2020, submissionsAtOnce: 1 });
});

test("after a restart, submitting goes on at once, and a refusal is final until the next success", () => {
  const { pacer, reply } = newPacer();
  reply("accepted", 0);
  for (const now of [1, 2, 3]) reply("refused", now);
  pacer.restart();
  expect(pacer.maySubmit(3)).toBe(true);
  expect([reply("refused", 4), reply("accepted", 5), reply("refused", 6)]).toEqual(["giveUp", "queued", "retry"]);
});

test("a limit halves arrays with no pause, and successes double them up to 1,000", () => {
  const { pacer, reply } = newPacer();
  const sizesAfter = (status, times) =>
    Array.from({ length: times }, () => {
      reply(status, 0, { count: pacer.largestArray });
      return pacer.largestArray;
    });
  expect(sizesAfter("limited", 4)).toEqual([500, 250, 125, 63]);
  expect(pacer.maySubmit(0)).toBe(true);
  expect(sizesAfter("accepted", 5)).toEqual([126, 252, 504, 1000, 1000]);
});

test("a limit on a single job pauses ever longer, up to two minutes, and is never final", () => {
  const { pacer, reply } = newPacer();
  const pauses = Array.from({ length: 8 }, () => {
    expect(reply("limited", 0)).toBe("retry");
    return pacer.pausedUntil / 1000;
  });
  expect(pauses).toEqual([2, 4, 8, 16, 32, 64, 120, 120]);
});

test("a limit is final once it has been shut for 30 s while the user had no job, unless `stuckJobs` says to wait", () => {
  const triesUntilFinal = (options, isQueueEmptyAt) => {
    const { pacer, reply } = newPacer(options);
    for (let now = 0; now < 600_000; now = pacer.pausedUntil) {
      if (reply("limited", now, { isQueueEmpty: isQueueEmptyAt(now) }) === "giveUp") return now / 1000;
    }
  };
  expect(triesUntilFinal({}, () => true)).toBe(30);
  expect(triesUntilFinal({}, (now) => now !== 14_000)).toBe(60);
  expect(triesUntilFinal({ stuckJobs: "wait" }, () => true)).toBeUndefined();
});

test("where the queue lags, a lost submission must be missed for three minutes", () => {
  const { pacer, reply, miss } = newPacer();
  pacer.onQueueLags();
  reply("uncertain", 0);
  expect([miss(1000), miss(180_000), miss(181_000)]).toEqual(["unconfirmed", "unconfirmed", "retry"]);
});

test("the end of a job lifts the pause after a limit, but not that after a refusal", () => {
  const mayAfterRoom = (status) => {
    const { pacer, reply } = newPacer();
    reply("accepted", 0);
    reply(status, 1);
    pacer.onRoom();
    return pacer.maySubmit(1);
  };
  expect([mayAfterRoom("limited"), mayAfterRoom("refused")]).toEqual([true, false]);
});

test("a refused array is split, down to one job", () => {
  const { pacer, reply } = newPacer();
  const steps = [5, 3, 2, 1].map((count) => [reply("refused", 0, { count }), pacer.largestArray]);
  expect(steps).toEqual([
    ["retry", 3],
    ["retry", 2],
    ["retry", 1],
    ["giveUp", 1],
  ]);
});

test("nothing is submitted after a lost reply, until a query finds its jobs", () => {
  const { pacer, reply } = newPacer();
  expect(reply("uncertain", 0)).toBe("unconfirmed");
  expect(pacer.maySubmit(1e9)).toBe(false);
  expect(pacer.onQuery("tag", { isFound: true, askedAt: 1 }, 2)).toBe("queued");
  expect(pacer.maySubmit(2)).toBe(true);
});

test("a lost submission has failed only when a query begun 5 s after the first miss also misses it", () => {
  const { pacer, reply, miss } = newPacer();
  reply("uncertain", 1000, { sentAt: 0 });
  expect(miss(900, 1100), "asked before the reply").toBe("unconfirmed");
  expect(miss(60_000, 61_000), "the first miss").toBe("unconfirmed");
  expect(miss(65_999, 90_000), "asked too soon, however late it is answered").toBe("unconfirmed");
  expect(miss(66_000, 91_000)).toBe("retry");
  expect([pacer.maySubmit(92_999), pacer.maySubmit(93_000)]).toEqual([false, true]);
});

test("three lost submissions in a row are final", () => {
  const { reply, miss } = newPacer();
  const verdicts = [0, 20_000, 40_000].map((now) => {
    reply("uncertain", now);
    miss(now + 1);
    return miss(now + 6000);
  });
  expect(verdicts).toEqual(["retry", "retry", "giveUp"]);
});

test("a lost submission that another process has settled holds nothing up", () => {
  const { pacer, reply } = newPacer();
  reply("uncertain", 0);
  pacer.onSettledElsewhere("tag");
  expect(pacer.maySubmit(0)).toBe(true);
});

test("no run of failures causes a storm: a minute has at most 16 submissions that queue nothing", () => {
  const failures = fc.array(fc.constantFrom("limited", "refused", "uncertain"), { minLength: 17, maxLength: 17 });
  const property = fc.property(failures, (statuses) => {
    const { pacer, reply, miss } = newPacer();
    reply("accepted", 0);
    let now = 0;
    for (const status of statuses) {
      now = Math.max(now + 1, pacer.pausedUntil);
      if (now > 60_000) return true;
      let verdict = reply(status, now, { count: pacer.largestArray });
      while (verdict === "unconfirmed") {
        now += 1000;
        verdict = miss(now);
      }
      if (verdict === "giveUp") return true;
    }
    return false;
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
