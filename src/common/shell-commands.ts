// Splits shell text into its commands, without running or changing any. Text that a shell would refuse is read as far
// as it can be, and never makes this throw.

/** Deeper brackets are read as plain text, so that no input can overflow the stack. */
const MAX_NESTING = 50;

// These are sticky: each matches only at the scanner's position.
const BLANKS_AND_COMMENT = /(?:[ \t]|\\\n)*(?:#[^\n]*)?/y;
const SEPARATOR = /\n|;;&?|;&?|&&|\|[|&]?|&(?!>)/y;
const REDIRECTION = /\d*(?:<<<|<<-?|>>|>\||[<>]&|<>|[<>](?!\())|&>>?/y;
const FUNCTION_HEAD = /function[ \t]+([\w:.-]+)(?:[ \t]*\([ \t]*\))?|([\w:.-]+)[ \t]*\([ \t]*\)/y;
const KEYWORD = /(?:if|then|elif|else|fi|while|until|for|select|do|done|case|esac|time|[{}!])(?=[\s;&|()<>]|$)/y;
const CASE_PATTERN = /(?!esac\b)\(?(?:"[^"\n]*"|'[^'\n]*'|[^\n;()"']){1,1000}\)/y;
const PLAIN_TEXT = /[^\s;&|()<>\\'"`$]+/y;
const SINGLE_QUOTED = /'[^']*'?|\$'(?:[^'\\]|\\.)*'?/sy;
const BACKQUOTED = /`((?:[^`\\]|\\.)*)`?/sy;
const SIMPLE_VARIABLE = /\$([a-z_]\w*|[\d@*#?!])/iy;
const BRACED_VARIABLE = /\$\{[#!]?(\w+|[@*#?!])?(:?[-=+])?/y;

/** After these keywords come a name or a value, and not a command. */
const HEADS = ["for", "select", "case"];

export interface ShellCommand {
  /** The reserved words before it, such as `if`, `do` or `{`. */
  keywords: string[];
  /** Its assignments, its program and its arguments, as they are written. */
  words: string[];
  /** Set if it is the head of a function's definition. The commands that follow are then the body. */
  functionName?: string;
  redirections: Redirection[];
  /** The variables that it expands, with the operator that follows the name, as in `${NAME:-default}`. */
  variables: { name: string; operator?: string }[];
  /** The commands of its substitutions and subshells. */
  inner: ShellCommand[];
  start: number;
  end: number;
  /** What follows it, such as a newline, `;`, `|` or `&&`. */
  separator: string;
  /** Set if the text of a here-document is still to come after it. */
  awaitsHereDocument?: boolean;
}

export interface Redirection {
  /** With its descriptor, as in `2>`. */
  operator: string;
  /** The word after the operator. For a here-document, it is the text. */
  target: string;
}

interface HereDocument {
  command: ShellCommand;
  redirection: Redirection;
}

export function commandsOf(text: string): ShellCommand[] {
  return new Scanner(text, 0).readCommands();
}

/** A word without its quotes. Nothing in it is expanded. */
export function unquote(word: string): string {
  return word.replaceAll(/\\(.)|'([^']*)'|"/gs, "$1$2");
}

class Scanner {
  readonly #text: string;
  #at = 0;
  #nesting: number;
  /** Those whose text starts on the next line. */
  #hereDocuments: HereDocument[] = [];

  constructor(text: string, nesting: number) {
    this.#text = text;
    this.#nesting = nesting;
  }

  /** Reads to the end of the text or, if `isInParentheses`, past the closing one. */
  readCommands(isInParentheses = false): ShellCommand[] {
    const commands: ShellCommand[] = [];
    let expectsPattern = false;
    while (this.#at < this.#text.length) {
      this.#take(BLANKS_AND_COMMENT);
      if (expectsPattern && this.#take(CASE_PATTERN)) expectsPattern = false;
      const command = this.#readCommand();
      const { keywords, words, redirections, functionName, separator } = command;
      const isEmpty = keywords.length + words.length + redirections.length === 0 && functionName === undefined;
      const previous = commands.at(-1);
      if (!isEmpty) {
        commands.push(command);
      } else if (previous?.awaitsHereDocument && separator === "\n") {
        // Its line ends with an operator, as in `cat <<END &`, and the text that was just read is its own.
        previous.end = command.end;
        previous.awaitsHereDocument = false;
      }
      if (separator === ")" && isInParentheses) break;
      if (keywords.includes("esac")) expectsPattern = false;
      if (keywords.includes("case") || /^;[;&]/.test(separator)) expectsPattern = true;
    }
    return commands;
  }

  #readCommand(): ShellCommand {
    const command = emptyCommand(this.#at);
    while (this.#readPart(command)) command.end = this.#at;
    if (command.functionName !== undefined || isCaseHead(command)) return command;

    command.end = this.#at;
    // The end of the text is as good as a newline.
    command.separator = this.#take(SEPARATOR)?.[0] ?? this.#text[this.#at++] ?? "\n";
    if (command.separator === "\n" && this.#hereDocuments.length > 0) {
      for (const document of this.#hereDocuments.splice(0)) this.#readHereDocument(document);
      command.end = this.#at - 1;
    }
    command.awaitsHereDocument = this.#hereDocuments.length > 0;
    return command;
  }

  /** Reads one keyword, redirection or word into the command. Gives false at the command's end. */
  #readPart(command: ShellCommand): boolean {
    const { keywords, words } = command;
    if (command.functionName !== undefined || isCaseHead(command)) return false;
    this.#take(BLANKS_AND_COMMENT);
    if (words.length === 0 && !HEADS.includes(keywords.at(-1) ?? "")) {
      const keyword = this.#take(KEYWORD)?.[0];
      if (keyword) {
        keywords.push(keyword);
        return true;
      }
      const head = this.#take(FUNCTION_HEAD);
      if (head) {
        command.functionName = head[1] ?? head[2];
        return true;
      }
    }
    if (isInTest(command) && this.#take(/[&|<>()\n]+/y)) return true;

    const operator = this.#take(REDIRECTION)?.[0];
    if (operator) this.#take(/[ \t]*/y);
    const word = this.#readWord(command);
    if (operator) {
      const redirection = { operator, target: word };
      command.redirections.push(redirection);
      if (/^\d*<<-?$/.test(operator)) this.#hereDocuments.push({ command, redirection });
    } else if (word !== "") {
      words.push(word);
    }
    return operator !== undefined || word !== "";
  }

  #readWord(command: ShellCommand): string {
    const start = this.#at;
    while (this.#at < this.#text.length) {
      if (this.#take(PLAIN_TEXT) || this.#take(SINGLE_QUOTED)) continue;
      if (isInTest(command) && this.#text[this.#at] === "(") break;
      if (this.#take(/"/y)) this.#readUntil('"', command);
      else if (this.#take(/\(\(/y)) this.#readArithmetic(command);
      // The values of an array, or a pattern such as @(a|b).
      else if (this.#at > start && this.#take(/(?<=[=@!?*+])\(/y)) this.#readUntil(")", command);
      else if (this.#take(/[<>]?\(/y)) this.#readInner(command);
      else if (/[ \t\n;&|)<>]/.test(this.#text.charAt(this.#at))) break;
      else this.#readExpansionOrCharacter(command);
    }
    return this.#text.slice(start, this.#at);
  }

  /** Reads text in which only expansions have a meaning, and passes its `closing` character. */
  #readUntil(closing: string | undefined, command: ShellCommand): void {
    if (this.#nesting >= MAX_NESTING) return;
    this.#nesting++;
    const mayHoldQuotes = closing === ")" || closing === "}";
    while (this.#at < this.#text.length && this.#text[this.#at] !== closing) {
      if (mayHoldQuotes && this.#take(/"/y)) this.#readUntil('"', command);
      else if (closing === ")" && this.#take(/\(/y)) this.#readUntil(")", command);
      else if (closing === ")" && this.#take(/'[^']*'|(?<=\s)#[^\n]*/y)) continue;
      else this.#readExpansionOrCharacter(command);
    }
    this.#at++;
    this.#nesting--;
  }

  #readExpansionOrCharacter(command: ShellCommand): void {
    if (this.#take(/\$\(\(/y)) return this.#readArithmetic(command);
    if (this.#take(/\$\(/y)) return this.#readInner(command);
    const backquoted = this.#take(BACKQUOTED)?.[1];
    if (backquoted !== undefined) {
      const scanner = new Scanner(backquoted.replaceAll(/\\([`$\\])/g, "$1"), this.#nesting + 1);
      for (const inner of scanner.readCommands()) command.inner.push(inner);
      return;
    }
    const [expansion, name, operator] = this.#take(BRACED_VARIABLE) ?? this.#take(SIMPLE_VARIABLE) ?? [];
    if (name !== undefined) command.variables.push({ name, operator });
    if (expansion?.startsWith("${")) this.#readUntil("}", command);
    if (expansion === undefined) this.#take(/\\?./sy);
  }

  #readInner(command: ShellCommand): void {
    if (this.#nesting >= MAX_NESTING) return;
    this.#nesting++;
    for (const inner of this.readCommands(true)) command.inner.push(inner);
    this.#nesting--;
  }

  /** Reads what follows `((`. In arithmetic, a name needs no `$`. */
  #readArithmetic(command: ShellCommand): void {
    const start = this.#at;
    this.#readUntil(")", command);
    const names = this.#text.slice(start, this.#at).match(/(?<![\w${#])[a-z_]\w*/gi) ?? [];
    for (const name of names) command.variables.push({ name });
    this.#take(/\)/y);
  }

  #readHereDocument({ command, redirection }: HereDocument): void {
    const { operator, target } = redirection;
    const mark = unquote(target);
    const lines = [];
    while (this.#at < this.#text.length) {
      const line = this.#take(/([^\n]*)\n?/y)?.[1] ?? "";
      if ((operator.endsWith("-") ? line.replace(/^\t+/, "") : line) === mark) break;
      lines.push(line);
    }
    // The text may end without a newline, and `#readCommand` expects to be past one.
    if (this.#text[this.#at - 1] !== "\n") this.#at++;
    redirection.target = lines.join("\n");
    // If any part of the mark is quoted, nothing in the text is expanded.
    if (mark === target) new Scanner(redirection.target, this.#nesting + 1).#readUntil(undefined, command);
  }

  /** Passes what `pattern` matches here, if it does. */
  #take(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.#at;
    const match = pattern.exec(this.#text) ?? undefined;
    if (match) this.#at = pattern.lastIndex;
    return match;
  }
}

function emptyCommand(start: number): ShellCommand {
  return { keywords: [], words: [], redirections: [], variables: [], inner: [], start, end: start, separator: "" };
}

/** Between `[[` and `]]`, operators and parentheses are the test's own. */
function isInTest({ words }: ShellCommand): boolean {
  return words[0] === "[[" && words.at(-1) !== "]]";
}

/** Whether it is a whole `case WORD in`, which a pattern may follow on the same line. */
function isCaseHead({ keywords, words }: ShellCommand): boolean {
  return keywords.at(-1) === "case" && words[1] === "in";
}
