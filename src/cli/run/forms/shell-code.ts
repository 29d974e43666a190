// Finds the code in `sh -c CODE`, and tells the user when an item becomes part of it.
import { basename } from "node:path";
import { show } from "../../../common/errors.js";
import { isPlaceholder, piecesOf } from "./placeholders.js";
import { valuesFor, type RunItem, type TemplateSpec } from "./template.js";

const SHELL = /^(ba|da|k|z|t?c)?sh$/;
/** Such as `-c` and `-euc`. */
const CODE_FLAG = /^-[a-z]*c[a-z]*$/;
const SPECIAL_TO_SHELL = /[\t\n !"#$&'()*;<>?[\\\]`{|}~]/;

/** Which of the words is the `CODE` in `sh -c CODE`. */
export function shellCodeIndex(words: string[]): number | undefined {
  const shellAt = words.findIndex((word) => SHELL.test(basename(word)));
  const flagAt = words.findIndex((word, at) => at > shellAt && CODE_FLAG.test(word));
  const codeAt = words.findIndex((word, at) => at > flagAt && !word.startsWith("-"));
  return shellAt === -1 || flagAt === -1 || codeAt === -1 ? undefined : codeAt;
}

/**
 * If the line puts items into a shell's code: a function that gives the warning for an item that the shell would not
 * take as plain text. Such an item is neither quoted nor refused, because lines such as `sh -c 'time {}'` rely on it.
 */
export function shellCodeCheck(spec: TemplateSpec): ((item: RunItem) => string | undefined) | undefined {
  const codeAt = shellCodeIndex(spec.words);
  if (codeAt === undefined) return undefined;
  const pieces = piecesOf(spec.words[codeAt]!, spec.names, spec.literals);
  const placeholders = pieces.filter(isPlaceholder);
  // In `sh -c {}`, the items are plainly meant as code.
  if (placeholders.length === 0 || pieces.length === 1) return undefined;
  return (item) => {
    for (const placeholder of placeholders) {
      const value = valuesFor(placeholder, item).find((each) => SPECIAL_TO_SHELL.test(each));
      if (value === undefined) continue;
      return (
        `${placeholder.written} is inside the shell's code, so the shell reads ${show(value)} (item ${item.number}) as code. ` +
        `To keep items as text, pass them as arguments: sh -c 'program "$1"' sh ${placeholder.written}`
      );
    }
    return undefined;
  };
}
