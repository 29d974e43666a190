// What the results in a checkpoint of `batchpool run` belong to.
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { Fingerprint } from "../../client/checkpoint/fingerprint.js";
import { digest, itemKey } from "../../client/checkpoint/item-key.js";

const SCRIPT = /\.(sh|bash|py|r|jl|pl|rb|awk|[cm]?[jt]s)$/i;
const SHELL = /^(ba|da|k|z)?sh$/;
/** Such as `-c` and `-euc`. */
const SHELL_CODE_FLAG = /^-[a-z]*c[a-z]*$/;
const LONGEST_PATH = 255;

/** The command line, and the contents of the program and the scripts that it names. */
export function fingerprintOfCommand(template: string[]): Fingerprint {
  const modules = digestsOf(scriptsAmong(template));
  const fingerprint: Fingerprint = { code: itemKey(template), captured: "", args: "", modules };
  const inShellCode = commandsIn(shellCodeOf(template) ?? "").flatMap(scriptsAmong);
  if (inShellCode.length > 0) fingerprint.shellScripts = digestsOf(inShellCode);
  return fingerprint;
}

function scriptsAmong(command: string[]): string[] {
  return command
    .filter((word, index) => word.length <= LONGEST_PATH && (index === 0 ? word.includes("/") : SCRIPT.test(word)))
    .filter((word) => statSync(word, { throwIfNoEntry: false })?.isFile());
}

function digestsOf(files: string[]): Record<string, string> {
  return Object.fromEntries(files.map((file) => [file, digest(readFileSync(file))]));
}

/** The `CODE` in `sh -c CODE`. */
function shellCodeOf(template: string[]): string | undefined {
  const shellAt = template.findIndex((word) => SHELL.test(basename(word)));
  const flagAt = template.findIndex((word, at) => at > shellAt && SHELL_CODE_FLAG.test(word));
  return shellAt === -1 || flagAt === -1 ? undefined : template[flagAt + 1];
}

/** Roughly the words of each command, without the files that it writes to. Nothing is expanded. */
function commandsIn(shellCode: string): string[][] {
  const commands = shellCode.replaceAll(/>\s*[^\s;|&()]+/g, " ").split(/[;|&()`\n]/);
  return commands.map((command) => command.match(/[^\s"'<]+/g) ?? []);
}
