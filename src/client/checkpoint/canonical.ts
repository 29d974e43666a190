import { hash } from "node:crypto";
import { types } from "node:util";

// Part of the file format: what these functions give for a value must never change.

/** The length of a digest. */
const LONGEST_KEY = 44;
/** Longer text is replaced by its digest as it is written, so that a large item needs little memory. */
const LONGEST_TEXT = 1 << 16;

/** Equal values have the same key, in any run of any release. A short value is its own key. */
export function itemKey(value: unknown): string {
  const text = typeof value === "object" && value !== null ? CanonicalText.of(value) : scalar(value);
  return text.length > LONGEST_KEY ? digest(text) : text;
}

export function digest(data: string | Uint8Array): string {
  return `#${hash("sha256", data, "base64url")}`;
}

function scalar(value: unknown): string {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "string") return Object.is(value, -0) ? "-0" : String(value);
  return value.length > LONGEST_TEXT ? `"${digest(Buffer.from(value, "utf16le"))}` : JSON.stringify(value);
}

/** Writes a value as text that is the same for all its copies, whatever the order of their keys. */
class CanonicalText {
  #text = "";
  /** An object that occurs again is written as its number here. */
  readonly #seen = new Map<object, number>();

  static of(value: object): string {
    const writer = new CanonicalText();
    writer.#write(value);
    return writer.#text;
  }

  #write(value: unknown): void {
    if (this.#text.length > LONGEST_TEXT) this.#text = digest(this.#text);
    if (typeof value !== "object" || value === null) {
      this.#text += scalar(value);
    } else if (this.#seen.has(value)) {
      this.#text += `@${this.#seen.get(value)}`;
    } else {
      this.#seen.set(value, this.#seen.size);
      this.#writeObject(value);
    }
  }

  #writeObject(value: object): void {
    if (Array.isArray(value)) return this.#writeList("", value);
    if (Object.getPrototypeOf(value) === Object.prototype) return this.#writeProperties(value);
    if (types.isMap(value)) return this.#writeList("Map", [...value].flat());
    if (types.isSet(value)) return this.#writeList("Set", [...value]);
    if (types.isDate(value)) return this.#writeList("Date", [value.getTime()]);
    if (types.isRegExp(value)) return this.#writeList("RegExp", [value.source, value.flags]);
    if (types.isBoxedPrimitive(value)) return this.#writeList("Boxed", [value.valueOf()]);
    if (types.isNativeError(value)) return this.#writeList("Error", [value.name, value.message, value.cause]);
    if (types.isAnyArrayBuffer(value)) return this.#writeList("ArrayBuffer", [digest(new Uint8Array(value))]);
    if (ArrayBuffer.isView(value)) {
      const name = Buffer.isBuffer(value) ? "Buffer" : String(Reflect.get(value, Symbol.toStringTag));
      return this.#writeList(name, [digest(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))]);
    }
    this.#writeProperties(value);
  }

  #writeProperties(value: object): void {
    this.#text += "{";
    for (const key of Object.keys(value).sort()) {
      this.#text += `${scalar(key)}:`;
      this.#write((value as Record<string, unknown>)[key]);
      this.#text += ",";
    }
    this.#text += "}";
  }

  #writeList(name: string, members: unknown[]): void {
    this.#text += `${name}[`;
    for (const member of members) {
      this.#write(member);
      this.#text += ",";
    }
    this.#text += "]";
  }
}
