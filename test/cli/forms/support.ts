import { Readable } from "node:stream";
import { vi } from "vitest";
import { openRunLine } from "../../../src/cli/run/forms/run-line.js";
import { CommandTemplate } from "../../../src/cli/run/forms/template.js";

/** What a line would run, and what it says on stderr. `input` is stdin, as a pipe: text, bytes or an array of chunks. */
export async function readLine(words, flags = {}, input: unknown = "") {
  const notices: string[] = [];
  const stderr = vi.spyOn(process.stderr, "write").mockImplementation((text) => notices.push(String(text)) > 0);
  try {
    const stdin = Readable.from([input].flat().map((chunk) => Buffer.from(chunk as string)));
    const line = await openRunLine(words, flags, stdin);
    const template = new CommandTemplate(JSON.parse(JSON.stringify(line.template)));
    const commands: string[][] = [];
    for await (const item of line.items) commands.push(template.commandFor(item));
    return { commands, size: line.size, notices: notices.join("") };
  } finally {
    stderr.mockRestore();
  }
}
