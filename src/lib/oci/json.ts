import type { z } from 'zod';
import { firstIssue } from '../schema.js';
import { OciError } from './errors.js';

/** Reads what a registry sent. The error names a field at most, and never quotes the content. */
export function readJson<T>(content: Buffer, schema: z.ZodType<T>, what: string): T {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(content));
  } catch {
    throw new OciError('InvalidArtifact', `${what} is not JSON`);
  }
  const result = schema.safeParse(json);
  if (!result.success)
    throw new OciError('InvalidArtifact', `${what} is invalid: ${firstIssue(result.error)}`);
  return result.data;
}
