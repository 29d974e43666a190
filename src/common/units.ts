import { invalidOption } from "./errors.js";

export const KiB = 1024;
export const MiB = 1024 * KiB;
export const GiB = 1024 * MiB;

const SIZE = /^(\d+(?:\.\d+)?|\.\d+) ?(?:b|([kmgtp])(?:i?b)?)$/i;
const SIZE_PREFIXES = "kmgtp";

/** Bytes in a size such as `"16GB"`. Every unit is binary, as in Slurm. */
export function parseSize(value: unknown, option: string): number {
  const match = typeof value === "string" ? SIZE.exec(value.trim()) : null;
  if (match) {
    const [, amount, prefix] = match;
    const power = prefix ? SIZE_PREFIXES.indexOf(prefix.toLowerCase()) + 1 : 0;
    const bytes = Math.ceil(Number(amount) * KiB ** power);
    if (Number.isSafeInteger(bytes)) return bytes;
  }
  throw invalidOption(option, value, 'Write a size as a string with its unit, such as "16GB" or "500MB".');
}

/** Such as "1.5 GiB". */
export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_PREFIXES.length);
  const unit = power === 0 ? "B" : `${SIZE_PREFIXES.charAt(power - 1).toUpperCase()}iB`;
  return `${Number((bytes / KiB ** power).toFixed(1))} ${unit}`;
}

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION_PART = /(\d+(?:\.\d+)?) ?(ms|min|[smhd]) ?/gy;

/** Milliseconds in a duration such as `"90s"` or `"1h30m"`. */
export function parseDuration(value: unknown, option: string): number {
  const ms = typeof value === "string" ? readDuration(value) : undefined;
  if (ms !== undefined) return ms;
  throw invalidOption(option, value, 'Write a duration as a string with its unit, such as "500ms", "90s" or "2h".');
}

function readDuration(text: string): number | undefined {
  const trimmed = text.trim();
  let ms = 0;
  let matchedLength = 0;
  for (const [part, amount, unit] of trimmed.matchAll(DURATION_PART)) {
    ms += Number(amount) * MS_PER_UNIT[unit as keyof typeof MS_PER_UNIT];
    matchedLength += part.length;
  }
  const isAllRead = matchedLength > 0 && matchedLength === trimmed.length;
  return isAllRead && Number.isFinite(ms) ? ms : undefined;
}

/** Such as "250ms", "1.5s" or "2h 5m". */
export function formatDuration(ms: number): string {
  // The limits are where rounding would give "1000ms" and "60s".
  if (ms < 999.5) return `${Math.round(ms)}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return inTwoUnits(seconds / 60, "m", seconds % 60, "s");
  if (seconds < 86_400) return inTwoUnits(seconds / 3600, "h", (seconds % 3600) / 60, "m");
  return inTwoUnits(seconds / 86_400, "d", (seconds % 86_400) / 3600, "h");
}

function inTwoUnits(large: number, largeUnit: string, small: number, smallUnit: string): string {
  const first = `${Math.floor(large)}${largeUnit}`;
  return small >= 1 ? `${first} ${Math.floor(small)}${smallUnit}` : first;
}

/** Seconds in one of Slurm's six forms: `M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` and `D-H:M:S`. */
export function readSlurmTime(text: string): number | undefined {
  const match = /^(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?$/.exec(text);
  if (!match) return undefined;
  const [, days, first, second, third] = match;
  const startsWithHours = days !== undefined || third !== undefined;
  const [hours = 0, minutes = 0, seconds = 0] = startsWithHours ? [first, second, third] : [0, first, second];
  return ((Number(days ?? 0) * 24 + Number(hours)) * 60 + Number(minutes)) * 60 + Number(seconds);
}

/** Seconds in a walltime: a duration with its unit, or one of Slurm's forms. */
export function parseWalltime(value: unknown, option: string): number {
  if (typeof value === "string") {
    const seconds = readSlurmTime(value.trim()) ?? Math.ceil((readDuration(value) ?? NaN) / 1000);
    if (Number.isSafeInteger(seconds)) return seconds;
  }
  throw invalidOption(option, value, 'Write a walltime as a string, such as "01:30:00", "2-12:00:00" or "90m".');
}
