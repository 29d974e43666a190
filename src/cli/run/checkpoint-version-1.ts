// What release 0.1.0 made of a command line, to compare with a checkpoint that it wrote. Do not improve it.
import { readFileSync } from "node:fs";
import type { Fingerprint } from "../../client/checkpoint/fingerprint.js";
import { digest, itemKey } from "../../client/checkpoint/item-key.js";
import { isOrdinaryFile } from "../../client/pipeline/command-words.js";

const SCRIPT = /\.(sh|bash|py|r|jl|pl|rb|awk|[cm]?[jt]s)$/i;
const LONGEST_PATH = 255;

export function lineFingerprintInVersion1(words: string[]): Fingerprint {
  const files = words
    .filter((word, index) => word.length <= LONGEST_PATH && (index === 0 ? word.includes("/") : SCRIPT.test(word)))
    .filter(isOrdinaryFile);
  const modules = Object.fromEntries(files.map((file) => [file, digest(readFileSync(file))]));
  return { code: itemKey(words), captured: "", args: "", modules };
}

export function commandInVersion1(words: string[], values: string[]): string[] {
  let isUsed = false;
  const fill = (whole: string, position: string): string => {
    const column = values.length > 1 ? values[Number(position) - 1] : undefined;
    const value = position === "" ? values.join(" ") : column;
    isUsed ||= value !== undefined;
    return value ?? whole;
  };
  const command = words.flatMap((word) => {
    isUsed ||= word === "{}";
    return word === "{}" ? values : word.replaceAll(/\{(\d*)\}/g, fill);
  });
  return isUsed ? command : [...command, ...values];
}
