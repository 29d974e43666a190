import { notifyOnce } from "../common/notify.js";
import type { Loss } from "../values/losses.js";

/** Warns of what a value has lost, once for each class and each other kind of loss. `where` names the value. */
export function warnOfLoss({ key, text }: Loss, where: string): void {
  notifyOnce(`lost ${key}`, `In ${where}, ${text}`);
}
