// Reads JSON as scientific programs write it. `JSON.parse` rounds integers above 2^53, and refuses the NaN, Infinity and
// -Infinity that Python writes. It still does the parsing here: those numbers are passed through it as marked strings.

/** Nearly all files fail this quick test, and need nothing more. */
const MAY_HAVE_SPECIAL_NUMBER = /NaN|Infinity|(?<![\d.])\d{16}/;
/** The start of a string, or a special number that stands where a value can. */
const QUOTE_OR_SPECIAL_NUMBER = /"|(?<![^\s[,:])(?:NaN|-?Infinity|-?[1-9]\d{15,})(?=\s*(?:[,\]}]|$))/g;

/** An integer that a number cannot be trusted to hold becomes a BigInt. Throws a SyntaxError, as `JSON.parse` does. */
export function parseJson(text: string): unknown {
  if (!MAY_HAVE_SPECIAL_NUMBER.test(text)) return JSON.parse(text);
  const mark = crypto.randomUUID();
  let parsed: unknown;
  try {
    parsed = JSON.parse(replaceSpecialNumbers(text, (number) => `"${mark}${number}"`));
  } catch (error) {
    // The error should give a position in the user's text, so this parses one of the same length.
    JSON.parse(replaceSpecialNumbers(text, (number) => (/\d/.test(number) ? number : "0".padEnd(number.length))));
    throw error;
  }
  return restoreNumbers(parsed, mark);
}

function replaceSpecialNumbers(text: string, replace: (number: string) => string): string {
  const pattern = new RegExp(QUOTE_OR_SPECIAL_NUMBER);
  let replaced = "";
  let copiedUpTo = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (match[0] === '"') {
      pattern.lastIndex = endOfString(text, pattern.lastIndex);
    } else {
      replaced += text.slice(copiedUpTo, match.index) + replace(match[0]);
      copiedUpTo = pattern.lastIndex;
    }
  }
  return replaced + text.slice(copiedUpTo);
}

/** The position after the closing quote. A regular expression would overflow its stack on a long string. */
function endOfString(text: string, start: number): number {
  let at = start;
  while (at < text.length && text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return Math.min(at + 1, text.length);
}

/** A reviver would do the same, but it is several times slower and fails on deep nesting. */
function restoreNumbers(parsed: unknown, mark: string): unknown {
  const top = { parsed };
  const containers: object[] = [top];
  for (let container = containers.pop(); container; container = containers.pop()) {
    const members = container as Record<string | number, unknown>;
    for (const key of Array.isArray(container) ? container.keys() : Object.keys(container)) {
      const member = members[key];
      if (typeof member === "object" && member !== null) containers.push(member);
      else if (typeof member === "string" && member.startsWith(mark))
        members[key] = toNumber(member.slice(mark.length));
    }
  }
  return top.parsed;
}

function toNumber(text: string): number | bigint {
  const number = Number(text);
  return /\d/.test(text) && !Number.isSafeInteger(number) ? BigInt(text) : number;
}
