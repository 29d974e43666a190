// Formats numbers for people to read. The formats ignore the locale, so that logs can be searched.
import { formatDuration } from "./units.js";

/** Such as "1,234,567". */
export function formatCount(count: number): string {
  return String(Math.round(count)).replaceAll(/\B(?=(\d{3})+$)/g, ",");
}

/** A share from 0 to 1 as a percentage. It is rounded down, so that "100%" is shown only when nothing is left. */
export function formatShare(share: number): string {
  return `${Math.floor(100 * share + 1e-9)}%`;
}

/** Such as "1.2", "12.3" or "1,234". */
export function formatAmount(amount: number): string {
  if (amount >= 100) return formatCount(amount);
  const digits = amount < 10 ? 2 : 3;
  return String(Number(amount.toPrecision(digits)));
}

/** Per second, or per minute or hour where the figure would otherwise be below one. */
export function formatRate(perSecond: number): string {
  if (perSecond >= 1 || perSecond === 0) return `${formatAmount(perSecond)}/s`;
  if (perSecond >= 1 / 60) return `${formatAmount(60 * perSecond)}/min`;
  return `${formatAmount(3600 * perSecond)}/h`;
}

/** Such as "1 task" or "2,000 tasks". */
export function countOf(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A duration rounded to whole seconds, so that a figure that is redrawn often does not flicker. */
export function formatSeconds(ms: number): string {
  return ms < 500 ? "0s" : formatDuration(1000 * Math.round(ms / 1000));
}
