// The messages that move large values, for a peer that cannot see the cluster's directory.
import * as v from "valibot";
import { FRAME_BYTES } from "../values/limits.js";
import * as is from "./schemas.js";

const chunkPlace = { request: is.count, file: is.fileName, offset: is.count };

export const chunkRequest = v.variant("type", [
  v.object({ type: v.literal("read"), ...chunkPlace, size: v.pipe(is.count, v.maxValue(FRAME_BYTES)) }),
  v.object({ type: v.literal("write"), ...chunkPlace, data: is.bytes }),
]);

export type ChunkRequest = v.InferOutput<typeof chunkRequest>;

export interface ChunkReply {
  type: "chunk";
  request: number;
  data?: Uint8Array;
  problem?: string;
}
