import { isStored, type Value } from "../../../src/values/types.js";

/** The cluster's directory of large values. Every value is a number. */
export class Values {
  readonly files = new Map<string, number>();
  /** Files that the scheduler has heard of. The others were written by a peer that died, and stay until `close`. */
  readonly announced = new Set<string>();
  private serial = 0;

  encode(value: number, isLarge: boolean): Value {
    if (!isLarge) return value;
    const file = `file${this.serial++}`;
    this.files.set(file, value);
    return { file, sizes: [300_000] };
  }

  /** `NaN` if its file is gone. */
  decode(value: Value): number {
    return isStored(value) ? (this.files.get(value.file) ?? NaN) : (value as number);
  }
}
