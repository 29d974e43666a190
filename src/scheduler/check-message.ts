// Checks what a peer has sent against its schema, before it can touch the scheduler's state.
import * as v from "valibot";
import { messageOf } from "../common/errors.js";
import { clientMessageSchemas, helloSchema } from "../protocol/messages.js";
import { workerMessageSchemas } from "../protocol/worker-messages.js";
import { fromFrames } from "../protocol/wire.js";
import { ProtocolError } from "./core/state.js";

export const checkHello = checkerOf(helloSchema.options);
export const checkFromClient = checkerOf(clientMessageSchemas);
export const checkFromWorker = checkerOf(workerMessageSchemas);

export function readFrames(frames: Buffer[]): unknown[] {
  try {
    return fromFrames(frames);
  } catch (cause) {
    throw new ProtocolError(`something unreadable (${messageOf(cause)})`);
  }
}

type MessageSchema = v.GenericSchema & { entries: { type: { literal: string } } };

function checkerOf<Schema extends MessageSchema>(
  schemas: readonly Schema[],
): (input: unknown) => v.InferOutput<Schema> {
  const byType = new Map<unknown, Schema>(schemas.map((schema) => [schema.entries.type.literal, schema]));
  return (input) => {
    const schema = byType.get((input as { type?: unknown } | null | undefined)?.type);
    if (schema === undefined) throw new ProtocolError("a message of an unexpected type");
    const result = v.safeParse(schema, input, { abortEarly: true });
    if (!result.success) throw new ProtocolError(`a message with a wrong \`${v.getDotPath(result.issues[0])}\``);
    return result.output;
  };
}
