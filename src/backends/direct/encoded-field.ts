import type { DescField, Message, UnknownField } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

/** A message's field whose value is encoded already, so that many messages can share the work. */
export function encodedField({ number }: DescField, bytes: Uint8Array): UnknownField {
  return { no: number, wireType: WireType.LengthDelimited, data: new BinaryWriter().bytes(bytes).finish() };
}

/** The library writes a field that it does not know just as it is given. */
export function withField<T extends Message>(message: T, field: UnknownField): T {
  return { ...message, $unknown: [field] };
}
