import { GiB, KiB, MiB } from "../common/units.js";

/** A larger value travels as a file. */
export const MAX_INLINE_BYTES = 256 * KiB;
export const MAX_VALUE_BYTES = 2 * GiB;

/** A frame that takes longer to send than the heartbeat timeout ends the connection, so all are small. */
export const FRAME_BYTES = MiB;
export const MAX_MESSAGE_BYTES = GiB;
/** What the small values among one task's arguments may add up to. */
export const MAX_ARGUMENTS_BYTES = 256 * MiB;
/** Lists of tasks and of outcomes are cut at about this size. */
export const LIST_BYTES = 4 * MiB;
