// 2,000 runs of `true` on two slots, against `xargs -P2 -n1`: the median of five rounds (or --rounds=N).
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { countFlag, median, range, round, seconds } from "./support/measure.js";

const COUNT = 2000;
const DRIVER = fileURLToPath(new URL("commands/driver.js", import.meta.url));

const runDriver = (...flags) => execa(process.execPath, [DRIVER, String(COUNT), ...flags]);

/** xargs exits with 0 only if every command did. */
const runXargs = () => execa("xargs", ["-P2", "-n1", "true"], { input: range(COUNT).join("\n") });

const rounds = [];
while (rounds.length < countFlag("rounds", 5)) {
  rounds.push({
    warm: JSON.parse((await runDriver("--warm-up")).stdout).seconds,
    xargs: await seconds(runXargs),
    whole: await seconds(runDriver),
  });
}

const row = (side) => ({
  "batchpool, per s": round(COUNT / median(rounds.map((times) => times[side]))),
  "xargs, per s": round(COUNT / median(rounds.map(({ xargs }) => xargs))),
  "batchpool / xargs": round(median(rounds.map((times) => times.xargs / times[side]))),
});
console.table({ "warm workers": row("warm"), "whole process": row("whole") });
