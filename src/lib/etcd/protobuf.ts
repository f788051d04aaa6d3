// The two wire types that etcd's messages use. Pawl calls too few methods to carry their definitions.
import { PawlError } from '../errors.js';

export type Value = bigint | Buffer;

function varint(value: bigint): Buffer {
  const bytes: number[] = [];
  for (; value > 127n; value >>= 7n) bytes.push(Number(value & 127n) | 128);
  return Buffer.from([...bytes, Number(value)]);
}

/** Encodes a message from its values by field number. */
export const encode = (fields: Record<number, Value>): Buffer =>
  Buffer.concat(
    Object.entries(fields).flatMap(([number, value]) =>
      typeof value === 'bigint'
        ? [varint(BigInt(number) << 3n), varint(value)]
        : [varint((BigInt(number) << 3n) | 2n), varint(BigInt(value.length)), value],
    ),
  );

/** Returns every value of one field. A field at its default value has none. */
export function fieldsOf<T extends Value>(message: Buffer, number: number): T[] {
  let at = 0;
  const readVarint = (): bigint => {
    let value = 0n;
    for (let shift = 0n, more = true; more; shift += 7n) {
      const byte = message.readUInt8(at++);
      value |= BigInt(byte & 127) << shift;
      more = byte > 127;
    }
    return value;
  };
  const values: Value[] = [];
  while (at < message.length) {
    const [tag, first] = [Number(readVarint()), readVarint()];
    if (tag % 8 !== 0 && tag % 8 !== 2) throw new PawlError('ServerError', 'etcd sent an unknown wire type');
    const value = tag % 8 === 0 ? first : message.subarray(at, (at += Number(first)));
    if (tag >> 3 === number) values.push(value);
  }
  return values as T[];
}

/** Puts gRPC's header before a message. */
export function framed(message: Buffer): Buffer {
  const header = Buffer.alloc(5);
  header.writeUInt32BE(message.length, 1);
  return Buffer.concat([header, message]);
}
