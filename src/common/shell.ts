const NEEDS_NO_QUOTES = /^[\w@%+:,./-][\w@%+=:,./-]*$/;
/** At the start of a command, the shell would take `NAME=value` or `NAME+=value` for an assignment. */
const ASSIGNMENT = /^\w+\+?=/;

/** Matches the shebang of a POSIX shell, and captures the name of the shell. */
export const POSIX_SHELL = /^#!.*[/ ](bash|sh|dash|ash|ksh|zsh)(?:\s|$)/;

/** `$NAME`, `${NAME}` or `${NAME:-/a/path}`. The default may hold only what is safe between double quotes. */
export const VARIABLE = /(\$[a-z_]\w*|\$\{[a-z_]\w*(?::-(?:[\p{L}\p{N}_ @%+=:,./-]|\$[a-z_])*)?\})/iu;

/** The shell's `read`. Where /bin/sh is bash, that gives up after `TMOUT` seconds, and hardened sites export a `TMOUT`. */
export const READ_WITHOUT_LIMIT = "TMOUT= read";

/** Quotes text so that a POSIX shell reads it as one word, and expands nothing in it. */
export function quoteShell(word: string): string {
  if (NEEDS_NO_QUOTES.test(word) && !ASSIGNMENT.test(word)) return word;
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

export function joinShell(words: readonly string[]): string {
  return words.map(quoteShell).join(" ");
}
