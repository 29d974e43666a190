// Which braces are placeholders, where that is not simply as in GNU parallel.
import { Command } from "commander";
import { expect, test } from "vitest";
import { addFormFlags } from "../../../src/cli/run/forms/flags.js";
import { CommandTemplate } from "../../../src/cli/run/forms/template.js";
import { readLine } from "./support.js";

/** `_` stands for a space within a word. */
const wordsOf = (line) => line.split(" ").map((word) => word.replaceAll("_", " "));

test.each([
  ["gzip -9 ::: a_b", "gzip -9 a_b"],
  ["cp {} {}.bak ::: $&_{}", "cp $&_{} $&_{}.bak"],
  ["sim {} <{}> ::: x ::: y", "sim x y <x_y>"],
  ["sim --b={2} -a{1} ::: x ::: y", "sim --b=y -ax"],
  ["grep a{2} ::: f", "grep a{2} f"],
  ["grep [0-9]{3} {0} {} ::: f", "grep [0-9]{3} {0} f"],
  ["awk {print} {name} {} ::: f", "awk {print} {name} f"],
  ["echo ${} ::: 5", "echo $5"],
  ["echo --rate {1} ::: 0.1", "echo --rate 0.1"],
  ["echo --rate={1} x{1} ::: 0.1", "echo --rate=0.1 x0.1"],
  ["cp {} x{1} {/} ::: d/a", "cp d/a xd/a a"],
  ["sh -c ${1}${2}${#}${/} sh {2} {1} ::: $(a) ::: b", "sh -c ${1}${2}${#}${/} sh b $(a)"],
  ["sh -c gzip_{} ::: a/é-1.txt", "sh -c gzip_a/é-1.txt"],
  ["sh -c {} ::: a|b", "sh -c a|b"],
  ["printf {}\\t{/}\\n ::: d/a", "printf d/a\\ta\\n"],
  ["sim reads{#} out/s{#} s{} {/.}.bam ::: d/a.fq", "sim reads1 out/s1 sd/a.fq a.bam"],
])("%s runs %s", async (line, command) => {
  expect(await readLine(wordsOf(line))).toEqual({ commands: [wordsOf(command)], size: 1, notices: "" });
});

test.each([
  ["grep a{1} {} ::: f", "grep a{1} f", "{1} in 'a{1}' stays text"],
  ["plot 10^{-1} {1} ::: a ::: b", "plot 10^{-1} a", "{-1} in '10^{-1}' stays text"],
  ["touch out/{1}.txt ::: a", "touch out/a.txt", "{1} in 'out/{1}.txt' is taken as a placeholder"],
  ["format {1}-{0} {} ::: a", "format a-{0} a", "{1} in '{1}-{0}' is taken as a placeholder"],
  ["sim --b={2} {1} {3} ::: x ::: y", "sim --b=y x {3}", "{3} stays text, because the first item has only 2 values"],
  ["sim {1} out/{3} ::: x ::: y", "sim x out/{3}", "{3} in 'out/{3}' stays text"],
  ["rename s{/}{-}g {} ::: d/a", "rename sa{-}g d/a", "{/} in 's{/}{-}g' is taken as a placeholder"],
  ["rename tr{,}{.} {} ::: a.b", "rename tr{,}a a.b", "{.} in 'tr{,}{.}' is taken as a placeholder"],
  ["perl -e join(q{/},@ARGV) {} ::: d/a", "perl -e join(qa,@ARGV) d/a", "is taken as a placeholder"],
  ["plot \\texttt{#} {} ::: a", "plot \\texttt1 a", "is taken as a placeholder"],
  ["rename s{\\d{2,2}}_{.}g {} ::: a.b", "rename s{\\d{2,2}}_ag a.b", "is taken as a placeholder"],
  ["plot \\frac{a}{#} {} ::: a", "plot \\frac{a}1 a", "is taken as a placeholder"],
  ["echo {..} ::: a.b.c", "echo {..} a.b.c", "{..} stays text"],
  ["sh -c echo_${2} ::: a ::: b", "sh -c echo_${2} a b", "${2} is left to the shell"],
  ["gzip_<{}_>{}.gz ::: a", "gzip_<a_>a.gz", "is taken as the name of one program"],
  ["env bash -ec -- wc_{.} ::: $(a).b", "env bash -ec -- wc_$(a)", "reads '$(a)' (item 1) as code"],
])("%s runs %s, with a warning", async (line, command, warning) => {
  const { commands, notices } = await readLine(wordsOf(line));
  expect(commands).toEqual([wordsOf(command)]);
  expect(notices).toContain(warning);
});

test("only the first item that a shell reads as code is warned of", async () => {
  const { notices } = await readLine(["sh", "-c", "wc {}"], {}, "a\nb;c\nd;e\n");
  expect(notices).toMatch(/^[^\n]*'b;c' \(item 2\)[^\n]*\n$/);
});

test.each([
  ["echo {%} ::: a", "lacks GNU parallel's {%}"],
  ["echo x{2%} ::: a ::: b", "lacks GNU parallel's {2%}"],
  ["echo {=s/a{2}/b/=} ::: a", "lacks GNU parallel's {=s/a{2}/b/=}"],
  ["echo {=1 uq =} ::: a", "lacks GNU parallel's {=1 uq =}"],
  ["echo {1} x {2} ::: a\t1", "no value for {2}: the first item has only one value. Add a list"],
  ["echo {1} x{2/.} ::: a", "no value for {2/.}"],
  ["echo x{2.} ::: a", "no value for {2.}"],
  ["::: a", "Name a program"],
  ["echo ::::", "No file follows"],
  ["echo :::: - -", "- is there twice"],
  ["echo :::: /no/such/list", "Cannot read /no/such/list"],
  ["echo :::: /", "Cannot read /: EISDIR"],
])("%s is refused", async (line, message) => {
  await expect(readLine(wordsOf(line))).rejects.toMatchObject({
    code: "INVALID_OPTION",
    message: expect.stringContaining(message),
  });
});

test.each([
  ["-X", "-X. Each command gets one item"],
  ["-N2", "-N. Each command gets one item"],
  ["--pipe", "--pipe. Split the input"],
  ["-a list", "-a. Name the file after the command"],
  ["--joblog=log", "--joblog. Every run keeps a record"],
])("the option %s is refused with the next step", (option, message) => {
  const command = addFormFlags(new Command().argument("<words...>").passThroughOptions().exitOverride());
  expect(() => command.parse([...option.split(" "), "echo"], { from: "user" })).toThrow(message);
  expect(command.parse(["echo", option], { from: "user" }).args).toEqual(["echo", option]);
});

test("other texts take the same placeholders, and never get the item added", () => {
  const template = new CommandTemplate({ words: ["grep", "a{1}"], names: ["file", "note"], literals: ["{1}"] });
  const item = { number: 7, values: ["in/a.fq", "x\ny"] };
  expect(template.fill("out/{file/.}-{#}.{bam,bai} {1}", item)).toBe("out/a-7.{bam,bai} in/a.fq");
  expect(template.fill("genome.fa", item)).toBe("genome.fa");
  expect(template.textOf(item)).toBe('in/a.fq "x\\ny"');
  expect(() => template.fill("{3}", item)).toThrow("has no value for {3}");
  expect(() => template.fill("{fiel}", item)).toThrow("names no column");
  expect(() => template.fill("{%}", item)).toThrow("lacks");
});
