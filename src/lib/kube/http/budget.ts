import { PawlError } from '../../errors.js';

const MiB = 1024 * 1024;
/** An empty object takes far more memory than its two characters. */
const containerBytes = 16;
const valueBytes = 6;

export interface Limits {
  /** The most memory that responses being read and lists being collected may hold together. */
  bytes: number;
  /** The most pages that one list may have. */
  pages: number;
}

/** Tenants control a runtime's responses, so its budget is small. Pawl's own clusters hold the fleet. */
export const budgets = {
  runtime: { bytes: 64 * MiB, pages: 200 },
  own: { bytes: 1024 * MiB, pages: 2_000 },
} satisfies Record<string, Limits>;

export const overBudget = (subject: string, bytes: number): PawlError =>
  new PawlError('LimitExceeded', `${subject}: the cluster's answers hold more than ${bytes} bytes in all`);

export interface Share {
  /** Throws if the budget is spent. */
  take(bytes: number): void;
  /** Gives back all that was taken. The share can be used again. */
  release(): void;
}

/** Bounds the memory that one cluster can make Pawl hold. */
export class Budget {
  private held = 0;

  constructor(private readonly bytes: number) {}

  share(subject: string): Share {
    let taken = 0;
    const release = (): void => {
      this.held -= taken;
      taken = 0;
    };
    const take = (bytes: number): void => {
      if (this.held + bytes > this.bytes) {
        // Release this share immediately, or concurrent calls that would fit without it would fail too.
        release();
        throw overBudget(subject, this.bytes);
      }
      this.held += bytes;
      taken += bytes;
    };
    return { take, release };
  }
}

/** Estimates the memory that a chunk of JSON text will need once it is parsed. */
export function sizeOfText(chunk: Buffer): number {
  let containers = 0;
  for (const opener of Buffer.from('{[')) {
    for (let at = chunk.indexOf(opener); at >= 0; at = chunk.indexOf(opener, at + 1)) containers++;
  }
  return Math.max(chunk.length, containers * containerBytes);
}

/** Estimates the memory that a parsed value holds, which is about the length of its JSON. */
export function sizeOf(value: unknown): number {
  let size = 0;
  // An explicit stack avoids overflowing the call stack, since the server controls the nesting depth.
  const pending: object[] = [[value]];
  const count = (each: unknown): void => {
    if (each instanceof Uint8Array) size += each.length;
    else if (typeof each === 'object' && each !== null) {
      size += containerBytes;
      pending.push(each);
    } else size += valueBytes + (typeof each === 'string' ? each.length : 0);
  };
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (Array.isArray(next)) next.forEach(count);
    else {
      for (const key in next) {
        size += key.length;
        count((next as Record<string, unknown>)[key]);
      }
    }
  }
  return size;
}
