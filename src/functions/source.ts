import { createHash } from "node:crypto";

export const sourceOf = (fn: object): string => Function.prototype.toString.call(fn);
export const isNativeSource = (source: string): boolean => /^function[^{]*\{ \[native code\] \}$/.test(source);
export const shortHash = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);
