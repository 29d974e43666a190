import fc from "fast-check";
import { expect, test } from "vitest";
import { quoteWord, scanWords, splitWords } from "../../src/slurm-toolkit/words.js";

test.each([
  [` -J "a b"\t--comment='c d'`, ["-J", "a b", "--comment=c d"]],
  ["-J a # note", ["-J", "a"]],
  ["-J a#b -c 2", ["-J", "a"]],
  [String.raw`-J "a#b" c\#d`, ["-J", "a#b", "c#d"]],
  [String.raw`-J a\ b`, ["-J", "a", "b"]],
  [String.raw`'a\'b' "c\\d"`, ["a'b", "c\\d"]],
  ["-J $USER", ["-J", "$USER"]],
  ['-J "" -c 2', ["-J"]],
])("%s splits as sbatch splits it", (directive, words) => {
  expect(splitWords(directive)).toEqual(words);
});

test("an open quote is refused", () => {
  expect(() => splitWords('-J "a')).toThrow('Close the " quote');
});

test("words know where they are written", () => {
  expect(scanWords(' -J "a b" # c').words[1]).toEqual({ text: "a b", start: 4, end: 9 });
});

test("any one-line value reads back unchanged", () => {
  const value = fc.string({ unit: fc.constantFrom(..."ab \t\"'\\#$%=-é"), minLength: 1 });
  fc.assert(
    fc.property(value, (text) => {
      expect(splitWords(`--comment=${quoteWord(text)} -J ${quoteWord(text)}`)).toEqual([
        `--comment=${text}`,
        "-J",
        text,
      ]);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a line break cannot be written", () => {
  expect(() => quoteWord("a\n#SBATCH -N9", "jobName")).toThrow(/jobName.*one line/);
});
