import { GiB, KiB, MiB } from "../common/units.js";

/** A larger value travels as a file. */
export const MAX_INLINE_BYTES = 256 * KiB;
export const MAX_VALUE_BYTES = 2 * GiB;

/** Frames are kept small, because one that takes longer to send than the heartbeat timeout ends the connection. */
export const FRAME_BYTES = MiB;
export const MAX_MESSAGE_BYTES = GiB;
/** The most that the inline values among one task's arguments may add up to. */
export const MAX_ARGUMENTS_BYTES = 256 * MiB;
/** Lists of tasks and of outcomes are cut at about this size. */
export const LIST_BYTES = 4 * MiB;
