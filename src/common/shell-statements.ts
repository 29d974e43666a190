// Finds the statements in shell text, without running or changing any.

/** The start of a function's definition. */
export const FUNCTION = /^(?:function\s|[\w-]+\s*\(\))/;
/** The reserved words and `case` patterns that may come before a command. */
export const KEYWORDS = /^(?:(?:if|then|elif|else|while|until|do|fi|done|esac|[{}!]|[^\s()]+\))(?:\s+|$))*/;
const OPENS = /(?:^|\s)(?:if|while|until|\{)(?=\s|$)/g;
const CLOSES = /(?:^|\s)(?:fi|done|esac|\})(?=\s|$)/g;
export const LOOP_HEAD = /^(?:for|case|select)\s/;
/** A quoted string, a comment, an operator or one character. For a here-document, it captures the word that ends it. */
const TOKEN =
  /\\.|'[^']*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|`[^`]*`?|(?<!\S)#[^\n]*|<<<|<<-?[ \t]*["'\\]?(\w+)["']?|[<>]&|&>|&&|\|\||./sy;

export interface ShellCommand {
  /** The text without comments, and with `_` in place of all that is quoted or in parentheses. */
  maskedText: string;
  start: number;
  end: number;
  /** What follows it: a newline, `;`, `&`, `|`, `&&` or `||`. */
  separator: string;
}

/** A block, a pipeline or a chain is one statement, unless `divides` says that it ends between two commands. */
export function statementsOf(
  text: string,
  divides?: (command: ShellCommand, next: ShellCommand) => boolean,
): ShellCommand[][] {
  const commands = commandsOf(text);
  const statements: ShellCommand[][] = [[]];
  let depth = 0;
  for (const [index, command] of commands.entries()) {
    const { maskedText, separator } = command;
    const keywords = FUNCTION.test(maskedText) ? maskedText : (KEYWORDS.exec(maskedText)?.[0] ?? "");
    const startsLoop = LOOP_HEAD.test(maskedText.slice(keywords.length));
    const opened = (keywords.match(OPENS)?.length ?? 0) + (startsLoop ? 1 : 0);
    const closed = keywords.match(CLOSES)?.length ?? 0;
    depth = Math.max(0, depth + opened - closed);
    statements.at(-1)?.push(command);
    const next = commands[index + 1];
    const ends = /^[\n;&]$/.test(separator) || (next && divides?.(command, next));
    const awaitsBody = FUNCTION.test(maskedText) && !maskedText.includes("{");
    if (depth === 0 && !awaitsBody && ends) statements.push([]);
  }
  return statements.filter((statement) => statement.length > 0);
}

function commandsOf(body: string): ShellCommand[] {
  const text = `${body}\n`;
  const commands: ShellCommand[] = [];
  let maskedText = "";
  let start = 0;
  let parentheses = 0;
  // The word that ends a here-document, whose text starts on the next line.
  let hereEnd = "";
  let at = 0;
  while (at < text.length) {
    TOKEN.lastIndex = at;
    const [token = "", hereMark] = TOKEN.exec(text) ?? [];
    let end = at;
    at += token.length;
    hereEnd = hereMark ?? hereEnd;
    if (token === "\n" && hereEnd) {
      const mark = new RegExp(`^\\t*${hereEnd}$`, "gm");
      mark.lastIndex = at;
      end = mark.test(text) ? mark.lastIndex : text.length;
      at = end;
      hereEnd = "";
    }
    // The empty pair in `name()` is kept, because it marks a function.
    if (token === "(" && text[at] !== ")") {
      parentheses++;
    } else if (token === ")" && parentheses > 0) {
      if (text[at - 2] !== "(") parentheses--;
    } else if (parentheses > 0) {
      maskedText += "_";
    } else if (/^(\n|;|&&?|\|\|?)$/.test(token)) {
      if (maskedText.trim() !== "") commands.push({ maskedText: maskedText.trim(), start, end, separator: token });
      maskedText = "";
      start = at;
    } else {
      maskedText += masked(token);
    }
  }
  return commands;
}

function masked(token: string): string {
  if (token.startsWith("#")) return "";
  if (token === "\\\n") return " ";
  return /^["'`\\]/.test(token) ? "_" : token;
}
