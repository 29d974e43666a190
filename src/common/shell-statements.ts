// Finds the statements in shell text, without running or changing any.

export const FUNCTION = /^(?:function\s|[\w-]+\s*\(\))/;
export const KEYWORDS = /^(?:(?:if|then|elif|else|while|until|do|fi|done|esac|[{}!]|[^\s()]+\))(?:\s+|$))*/;
const OPENS = /(?:^|\s)(?:if|while|until|\{)(?=\s|$)/g;
const CLOSES = /(?:^|\s)(?:fi|done|esac|\})(?=\s|$)/g;
export const LOOP_HEAD = /^(?:for|case|select)\s/;
const TOKEN =
  /\\.|'[^']*'?|"[^"\\]*(?:\\.[^"\\]*)*"?|`[^`]*`?|(?<!\S)#[^\n]*|<<<|<<-?[ \t]*["'\\]?(\w+)["']?|[<>]&|&>|&&|\|\||./sy;

export interface ShellCommand {
  /** With what is quoted or in parentheses reduced to `_`. */
  outline: string;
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
    const { outline, separator } = command;
    const keywords = FUNCTION.test(outline) ? outline : (KEYWORDS.exec(outline)?.[0] ?? "");
    const opened = (keywords.match(OPENS)?.length ?? 0) + Number(LOOP_HEAD.test(outline.slice(keywords.length)));
    depth = Math.max(0, depth + opened - (keywords.match(CLOSES)?.length ?? 0));
    statements.at(-1)?.push(command);
    const next = commands[index + 1];
    const ends = /^[\n;&]$/.test(separator) || (next && divides?.(command, next));
    const awaitsBody = FUNCTION.test(outline) && !outline.includes("{");
    if (depth === 0 && !awaitsBody && ends) statements.push([]);
  }
  return statements.filter((statement) => statement.length > 0);
}

function commandsOf(body: string): ShellCommand[] {
  const text = `${body}\n`;
  const commands: ShellCommand[] = [];
  let [outline, start, depth, hereEnd] = ["", 0, 0, ""];
  for (let at = 0; at < text.length;) {
    TOKEN.lastIndex = at;
    const [token = "", hereMark] = TOKEN.exec(text) ?? [];
    let end = at;
    at += token.length;
    hereEnd = hereMark ?? hereEnd;
    if (token === "\n" && hereEnd) {
      const mark = new RegExp(`^\\t*${hereEnd}$`, "gm");
      mark.lastIndex = at;
      at = end = mark.test(text) ? mark.lastIndex : text.length;
      hereEnd = "";
    }
    if (token === "(" && text[at] !== ")") depth++;
    else if (token === ")" && depth > 0) depth -= text[at - 2] === "(" ? 0 : 1;
    else if (depth > 0 || token.startsWith("#")) outline += depth > 0 ? "_" : "";
    else if (!/^(\n|;|&&?|\|\|?)$/.test(token))
      outline += token === "\\\n" ? " " : /^["'`\\]/.test(token) ? "_" : token;
    else {
      if (outline.trim() !== "") commands.push({ outline: outline.trim(), start, end, separator: token });
      [outline, start] = ["", at];
    }
  }
  return commands;
}
