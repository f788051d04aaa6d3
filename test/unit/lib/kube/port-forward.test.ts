import { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { forwardedPort } from '../../../../src/lib/kube/http/port-forward.js';

const greetings = Buffer.from('8203004b09' + '8203014b09', 'hex');
const frame = (header: string, payload: string) =>
  Buffer.concat([Buffer.from(header, 'hex'), Buffer.from(payload)]);

function serverThatSends(bytes: Buffer, chunkSize: number, written: Buffer[] = []) {
  return new Duplex({
    read() {
      this.push(bytes.length > 0 ? bytes.subarray(0, chunkSize) : null);
      bytes = bytes.subarray(chunkSize);
    },
    write: (chunk, _, done) => done(void written.push(chunk)),
  });
}

test.each([1, 7, 100_000])('reads frames of each size, in chunks of %d bytes', async (chunkSize) => {
  const [medium, long] = ['m'.repeat(255), chunkSize > 7 ? 'l'.repeat(65_535) : ''];
  const frames = [
    ...[greetings, frame('820300', 'ab'), frame('8900', ''), frame('020200', 'c'), frame('8001', 'd')],
    ...[frame('827e010000', medium), long ? frame('827f000000000001000000', long) : Buffer.alloc(0)],
    ...[frame('8800', ''), frame('820200', 'x')],
  ];
  expect(await text(forwardedPort(serverThatSends(Buffer.concat(frames), chunkSize)))).toBe(
    `abcd${medium}${long}`,
  );
});

test("fails with the kubelet's error", async () => {
  const port = forwardedPort(serverThatSends(Buffer.concat([greetings, frame('820801', 'refused')]), 3));
  await expect(text(port)).rejects.toThrow('refused');
});

test.each([
  [2, '82830000000000'],
  [125, '82fe007e0000000000'],
  [65_535, '82ff00000000000100000000000000'],
])('writes %d bytes as one masked frame on the data channel', (length, header) => {
  const written: Buffer[] = [];
  forwardedPort(serverThatSends(greetings, 1, written)).write('w'.repeat(length));
  expect(written.map((each) => each.toString('hex'))).toEqual([header + '77'.repeat(length)]);
});
