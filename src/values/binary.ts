// V8's serialization, with byte arrays handled by us: Buffers stay Buffers, and large arrays are not copied.
import { Deserializer, Serializer } from "node:v8";
import type { ValueInfo } from "./check.js";

type ViewType = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView;

const VIEW_TYPES = [
  ...["Buffer", "Uint8Array", "Float64Array", "Float32Array", "Int32Array", "Uint32Array", "Int16Array"],
  ...["Uint16Array", "Int8Array", "Uint8ClampedArray", "BigInt64Array", "BigUint64Array", "Float16Array", "DataView"],
];
const [INLINE, OWN_PART, SHARED_BUFFER] = [0, 1, 2];

const typedArrayName = (view: ArrayBufferView): string | undefined =>
  Reflect.get(Uint8Array.prototype, Symbol.toStringTag, view);

class ValueSerializer extends Serializer {
  readonly largeParts: Uint8Array[] = [];
  declare _setTreatArrayBufferViewsAsHostObjects: (flag: boolean) => void;

  constructor(
    private readonly survey: ValueInfo,
    private readonly ownPartAbove: number,
  ) {
    super();
    this._setTreatArrayBufferViewsAsHostObjects(true);
  }

  _writeHostObject(view: object): void {
    if (!ArrayBuffer.isView(view)) throw new TypeError(`it holds a native ${view.constructor?.name}`);
    const isBuffer = Buffer.isBuffer(view);
    this.writeUint32(VIEW_TYPES.indexOf(isBuffer ? "Buffer" : (typedArrayName(view) ?? "DataView")));
    this.writeUint32(view.byteLength);
    const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
    if (!isBuffer && (this.survey.buffers?.get(view.buffer) ?? 0) > 1) {
      this.writeUint32(SHARED_BUFFER);
      this.writeUint32(view.byteOffset);
      this.writeValue(view.buffer);
    } else if (bytes.length > this.ownPartAbove) {
      this.writeUint32(OWN_PART);
      this.largeParts.push(bytes);
    } else {
      this.writeUint32(INLINE);
      this.writeRawBytes(bytes);
    }
  }
}

class ValueDeserializer extends Deserializer {
  private nextPart = 1;

  constructor(private readonly parts: Uint8Array[]) {
    super(parts[0]!);
  }

  _readHostObject(): ArrayBufferView {
    const name = VIEW_TYPES[this.readUint32()]!;
    const byteLength = this.readUint32();
    const [buffer, offset] = this.readBuffer(byteLength);
    if (name === "Buffer") return Buffer.from(buffer, offset, byteLength);
    const Type = Reflect.get(globalThis, name) as ViewType & { BYTES_PER_ELEMENT?: number };
    return new Type(buffer, offset, byteLength / (Type.BYTES_PER_ELEMENT ?? 1));
  }

  private readBuffer(byteLength: number): [buffer: ArrayBufferLike, offset: number] {
    const place = this.readUint32();
    if (place === OWN_PART) return [this.parts[this.nextPart++]!.buffer, 0];
    if (place === INLINE) return [new Uint8Array(this.readRawBytes(byteLength)).buffer, 0];
    const offset = this.readUint32();
    return [this.readValue() as ArrayBuffer, offset];
  }
}

/** Byte arrays longer than `ownPartAbove` follow the first part, as views of `value`'s own memory. */
export function serialize(value: unknown, survey: ValueInfo, ownPartAbove: number): Uint8Array[] {
  const serializer = new ValueSerializer(survey, ownPartAbove);
  serializer.writeHeader();
  serializer.writeValue(value);
  return [serializer.releaseBuffer(), ...serializer.largeParts];
}

/** The parts after the first must each fill an ArrayBuffer, which the value takes over. */
export function deserialize(parts: Uint8Array[]): unknown {
  const deserializer = new ValueDeserializer(parts);
  deserializer.readHeader();
  return deserializer.readValue();
}
