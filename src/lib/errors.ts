import type { ErrorClass } from './error-classes.js';

export interface PawlErrorOptions {
  cause?: unknown;
  /** False when trying again cannot help, so the step waits for a change or a person. Default true. */
  retryable?: boolean;
  /** Machine-readable codes that a status must carry, such as Gardener's `ERR_INFRA_QUOTA_EXCEEDED`. */
  codes?: string[];
}

/**
 * A failure that an operator can act on. Its class becomes the `PawlError` search attribute, and its
 * message reaches histories, statuses and logs, so it must never quote a secret or a manifest.
 */
export class PawlError extends Error {
  readonly retryable: boolean;
  readonly codes: string[];

  constructor(
    readonly errorClass: ErrorClass,
    message: string,
    { cause, retryable = true, codes = [] }: PawlErrorOptions = {},
  ) {
    super(message, { cause });
    this.name = new.target.name;
    this.retryable = retryable;
    this.codes = codes;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** An error that is not a PawlError was not expected, so it counts as a bug in Pawl. */
export const classOf = (error: unknown): ErrorClass =>
  error instanceof PawlError ? error.errorClass : 'Internal';

/** Wraps an error with a prefix that says what was being done. Its class and retryability are kept. */
export function withContext(context: string, error: unknown): PawlError {
  const { retryable, codes } = error instanceof PawlError ? error : { retryable: true, codes: [] };
  return new PawlError(classOf(error), `${context}: ${messageOf(error)}`, { cause: error, retryable, codes });
}
