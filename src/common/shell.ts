const NEEDS_NO_QUOTES = /^[\w@%+:,./-][\w@%+=:,./-]*$/;
/** At the start of a command, the shell would take `NAME=value` or `NAME+=value` for an assignment. */
const ASSIGNMENT = /^\w+\+?=/;

/** Quotes text so that a POSIX shell reads it as one word, and expands nothing in it. */
export function quoteShell(word: string): string {
  if (NEEDS_NO_QUOTES.test(word) && !ASSIGNMENT.test(word)) return word;
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export function joinShell(words: readonly string[]): string {
  return words.map(quoteShell).join(" ");
}
