// A pod's port as a stream, over Kubernetes' WebSocket protocol. The WebSocket clients at hand have no
// backpressure, so they would buffer whatever a slow reader has not taken.
import { randomBytes } from 'node:crypto';
import { Duplex } from 'node:stream';
import { UnreachableError } from '../errors.js';

const opcodes = { continuation: 0, binary: 2, close: 8 };
const channels = { data: 0, error: 1 };

export const upgradeHeaders = (): Record<string, string> => ({
  'sec-websocket-version': '13',
  'sec-websocket-key': randomBytes(16).toString('base64'),
  'sec-websocket-protocol': 'v4.channel.k8s.io',
});

/** A client's frame needs a mask. Zeros will do, because it carries TLS inside TLS. */
function frameOf(data: Buffer): Buffer {
  const length = data.length + 1;
  const size = Buffer.alloc(length < 126 ? 0 : length < 65_536 ? 2 : 8);
  if (size.length === 2) size.writeUInt16BE(length);
  if (size.length === 8) size.writeBigUInt64BE(BigInt(length));
  const marker = { 2: 126, 8: 127 }[size.length] ?? length;
  const first = Buffer.from([0x80 | opcodes.binary, 0x80 | marker]);
  return Buffer.concat([first, size, Buffer.alloc(4), Buffer.from([channels.data]), data]);
}

async function* framesIn(socket: Duplex): AsyncGenerator<[opcode: number, payload: Buffer]> {
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
    held = Buffer.concat([held, chunk as Buffer]);
    while (held.length >= 2) {
      const marker = held.readUInt8(1) & 127;
      const start = { 126: 4, 127: 10 }[marker] ?? 2;
      if (held.length < start) break;
      const length =
        start === 2 ? marker : start === 4 ? held.readUInt16BE(2) : Number(held.readBigUInt64BE(2));
      if (held.length < start + length) break;
      yield [held.readUInt8(0) & 15, held.subarray(start, start + length)];
      held = held.subarray(start + length);
    }
  }
}

async function* dataIn(socket: Duplex): AsyncGenerator<Buffer> {
  const opened = new Set<number | undefined>();
  let channel: number | undefined;
  for await (const [opcode, payload] of framesIn(socket)) {
    if (opcode === opcodes.close) return;
    if (opcode > opcodes.close || payload.length === 0) continue;
    if (opcode !== opcodes.continuation) channel = payload[0];
    // Each channel begins with the port's number.
    const data = payload.subarray(opcode === opcodes.continuation ? 0 : opened.has(channel) ? 1 : 3);
    opened.add(channel);
    if (data.length === 0) continue;
    if (channel === channels.error) throw new UnreachableError(data.toString());
    yield data;
  }
}

/** Takes the socket of an upgraded request. */
export function forwardedPort(socket: Duplex): Duplex {
  const incoming = dataIn(socket);
  const port: Duplex = new Duplex({
    read() {
      incoming.next().then(
        ({ value, done }) => port.push(done ? null : value),
        (error: Error) => port.destroy(error),
      );
    },
    write: (data: Buffer, _, written) => void socket.write(frameOf(data), written),
    destroy(error, destroyed) {
      socket.destroy();
      destroyed(error);
    },
  });
  socket.on('error', (error) => port.destroy(error));
  return port;
}
