// V8's serialization, with byte arrays handled by us: Buffers stay Buffers, and large arrays are not copied.
import { Deserializer, Serializer } from "node:v8";

/** How often each ArrayBuffer occurs in a value, directly or through a view. */
export type BufferCounts = Map<ArrayBufferLike, number>;

type ViewType = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView;

// Checkpoints store the positions in this list and the three numbers below, so they must never change.
const VIEW_TYPES = [
  "Buffer",
  "Uint8Array",
  "Float64Array",
  "Float32Array",
  "Int32Array",
  "Uint32Array",
  "Int16Array",
  "Uint16Array",
  "Int8Array",
  "Uint8ClampedArray",
  "BigInt64Array",
  "BigUint64Array",
  "Float16Array",
  "DataView",
];

/** The view's bytes follow in the same part. */
const INLINE = 0;
/** The view's bytes are the next of the large parts. */
const OWN_PART = 1;
/** The view shares its ArrayBuffer with others in the value, so V8 writes that buffer, once. */
const SHARED_BUFFER = 2;

/** The first byte of all that V8 serializes. */
const V8_HEADER = 0xff;

/** The name of the built-in type, also for a subclass of it. A DataView gives `undefined`. */
function typedArrayName(view: ArrayBufferView): string | undefined {
  return Reflect.get(Uint8Array.prototype, Symbol.toStringTag, view);
}

class ValueSerializer extends Serializer {
  readonly largeParts: Uint8Array[] = [];
  declare _setTreatArrayBufferViewsAsHostObjects: (flag: boolean) => void;
  readonly #buffers: BufferCounts | undefined;
  readonly #ownPartAbove: number;

  constructor(buffers: BufferCounts | undefined, ownPartAbove: number) {
    super();
    this.#buffers = buffers;
    this.#ownPartAbove = ownPartAbove;
    this._setTreatArrayBufferViewsAsHostObjects(true);
  }

  _writeHostObject(view: object): void {
    if (!ArrayBuffer.isView(view)) throw new TypeError(`it holds a native ${view.constructor?.name}`);
    const isBuffer = Buffer.isBuffer(view);
    this.writeUint32(VIEW_TYPES.indexOf(isBuffer ? "Buffer" : (typedArrayName(view) ?? "DataView")));
    this.writeUint32(view.byteLength);
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
    if (!isBuffer && (this.#buffers?.get(view.buffer) ?? 0) > 1) {
      this.writeUint32(SHARED_BUFFER);
      this.writeUint32(view.byteOffset);
      this.writeValue(view.buffer);
    } else if (bytes.length > this.#ownPartAbove) {
      this.writeUint32(OWN_PART);
      this.largeParts.push(bytes);
    } else {
      this.writeUint32(INLINE);
      this.writeRawBytes(bytes);
    }
  }
}

class ValueDeserializer extends Deserializer {
  readonly #parts: Uint8Array[];
  #nextPart = 1;

  constructor(parts: Uint8Array[]) {
    const first = parts[0]!;
    super(formOf(parts) === 0 ? first : first.subarray(1));
    this.#parts = parts;
  }

  _readHostObject(): ArrayBufferView {
    const name = VIEW_TYPES[this.readUint32()]!;
    const byteLength = this.readUint32();
    const [buffer, offset] = this.#readBuffer(byteLength);
    if (name === "Buffer") return Buffer.from(buffer, offset, byteLength);
    const Type = Reflect.get(globalThis, name) as ViewType & { BYTES_PER_ELEMENT?: number };
    return new Type(buffer, offset, byteLength / (Type.BYTES_PER_ELEMENT ?? 1));
  }

  #readBuffer(byteLength: number): [buffer: ArrayBufferLike, offset: number] {
    const place = this.readUint32();
    if (place === OWN_PART) {
      const part = this.#parts[this.#nextPart]!;
      this.#nextPart++;
      return [part.buffer, 0];
    }
    if (place === INLINE) return [new Uint8Array(this.readRawBytes(byteLength)).buffer, 0];
    const offset = this.readUint32();
    return [this.readValue() as ArrayBuffer, offset];
  }
}

/**
 * The first part is V8's serialization. Each byte array that is longer than `ownPartAbove` follows as a part of its
 * own, which is a view of `value`'s memory and not a copy. A `form` other than 0 is put before it all, as one byte.
 */
export function serialize(
  value: unknown,
  form: number,
  buffers: BufferCounts | undefined,
  ownPartAbove: number,
): Uint8Array[] {
  const serializer = new ValueSerializer(buffers, ownPartAbove);
  if (form !== 0) serializer.writeRawBytes(Uint8Array.of(form));
  serializer.writeHeader();
  serializer.writeValue(value);
  return [serializer.releaseBuffer(), ...serializer.largeParts];
}

/** The `form` that `serialize` was given. */
export function formOf(parts: Uint8Array[]): number {
  const firstByte = parts[0]![0]!;
  return firstByte === V8_HEADER ? 0 : firstByte;
}

/** Each part after the first must fill its whole ArrayBuffer, because the value uses that buffer without a copy. */
export function deserialize(parts: Uint8Array[]): unknown {
  const deserializer = new ValueDeserializer(parts);
  deserializer.readHeader();
  return deserializer.readValue();
}
