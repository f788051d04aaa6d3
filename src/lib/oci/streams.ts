import { tooLarge } from './errors.js';

/** Passes chunks on, and fails as soon as they add up to more than the limit. */
export async function* limited(
  chunks: AsyncIterable<Buffer>,
  limitBytes: number,
  what: string,
): AsyncGenerator<Buffer> {
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limitBytes) throw tooLarge(what, limitBytes);
    yield chunk;
  }
}

export async function collect(chunks: AsyncIterable<Buffer>): Promise<Buffer> {
  const all: Buffer[] = [];
  for await (const chunk of chunks) all.push(chunk);
  return Buffer.concat(all);
}
