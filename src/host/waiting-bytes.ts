import type { Readable } from "node:stream";
import { codeOf } from "../common/errors.js";
import { readSync } from "../common/original-fs.js";
import { MiB } from "../common/units.js";

/** Far more than a pipe holds, which is about 200 KiB unless a site has raised it. */
const MAX_PIPE_BYTES = 16 * MiB;

/** Made on first use. */
let pipeBuffer: Buffer | undefined;

/** Node has no public way to read a pipe now, and not at the event loop's next turn. */
export function readWaitingBytes(pipe: Readable): Buffer {
  const descriptor = (pipe as { _handle?: { fd: number } | null })._handle?.fd;
  if (descriptor === undefined) return Buffer.alloc(0);
  pipeBuffer ??= Buffer.allocUnsafeSlow(MAX_PIPE_BYTES);
  try {
    return Buffer.copyBytesFrom(pipeBuffer, 0, readSync(descriptor, pipeBuffer));
  } catch (error) {
    if (codeOf(error) === "EAGAIN") return Buffer.alloc(0);
    throw error;
  }
}
