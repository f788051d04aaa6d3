import type { Dispatcher } from 'undici';
import { PawlError } from '../../errors.js';
import { parseJson, toJson } from '../../json.js';
import { type Budget, sizeOfText } from './budget.js';
import { notKubernetes, type Call, type Reply } from './replies.js';

const newline = 0x0a;

/** Apply patches are parsed as YAML, which refuses or rewrites these characters unless they are escaped. */
export const encode = (body: unknown): string =>
  toJson(body).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** Reads response bodies. Each has its own size limit, and all count against the cluster's memory budget. */
export class Bodies {
  constructor(
    private readonly budget: Budget,
    private readonly maxBytes: number,
  ) {}

  async read(call: Call, { statusCode: status, headers, body }: Dispatcher.ResponseData): Promise<Reply> {
    const pending = this.pending(call);
    try {
      for await (const chunk of body as AsyncIterable<Buffer>) pending.add(chunk);
      const text = pending.text();
      if (text === '' || !String(headers['content-type']).includes('json'))
        return { status, headers, body: text };
      try {
        return { status, headers, body: parseJson(text) };
      } catch {
        throw notKubernetes(call.subject, status);
      }
    } finally {
      pending.clear();
    }
  }

  async readLines(
    call: Call,
    { body }: Dispatcher.ResponseData,
    on: { data(): void; line(text: string): void },
  ): Promise<void> {
    const pending = this.pending(call);
    try {
      for await (const chunk of body as AsyncIterable<Buffer>) {
        on.data();
        let start = 0;
        for (let end; (end = chunk.indexOf(newline, start)) >= 0; start = end + 1) {
          pending.add(chunk.subarray(start, end));
          const line = pending.text();
          pending.clear();
          if (line.trim()) on.line(line);
        }
        pending.add(chunk.subarray(start));
      }
    } finally {
      pending.clear();
    }
  }

  private pending({ subject }: Call): { add(chunk: Buffer): void; text(): string; clear(): void } {
    const share = this.budget.share(subject);
    let chunks: Buffer[] = [];
    let length = 0;
    return {
      add: (chunk) => {
        length += chunk.length;
        if (length > this.maxBytes)
          throw new PawlError(
            'LimitExceeded',
            `${subject}: the answer is larger than ${this.maxBytes} bytes`,
          );
        share.take(sizeOfText(chunk));
        chunks.push(chunk);
      },
      text: () => Buffer.concat(chunks, length).toString(),
      clear() {
        [chunks, length] = [[], 0];
        share.release();
      },
    };
  }
}
