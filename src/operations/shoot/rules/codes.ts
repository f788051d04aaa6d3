import { classOf, messageOf, PawlError } from '../../../lib/errors.js';

export const rateLimitCode = 'ERR_INFRA_RATE_LIMITS_EXCEEDED';
export const cleanupCode = 'ERR_CLEANUP_CLUSTER_RESOURCES';

const finalCodes = new Set([
  'ERR_INFRA_UNAUTHENTICATED',
  'ERR_INFRA_UNAUTHORIZED',
  'ERR_INFRA_DEPENDENCIES',
  'ERR_CONFIGURATION_PROBLEM',
  'ERR_INFRA_QUOTA_EXCEEDED',
  rateLimitCode,
  'ERR_PROBLEMATIC_WEBHOOK',
]);

/** Retrying cannot help, so the Shoot is `Failed`. */
export const hasFinalCode = (codes: string[] = []): boolean => codes.some((code) => finalCodes.has(code));

/** The shoot cannot be emptied. This is retried, and its code allows a deletion by force. */
export const cleanupFailure = (cause: unknown): PawlError =>
  new PawlError(classOf(cause), messageOf(cause), { cause, codes: [cleanupCode] });

/** For `.catch()` where a deletion talks to the shoot, whose users can break it in any way. */
export function throwForceable(error: unknown): never {
  throw error instanceof PawlError && error.codes.length === 0 ? cleanupFailure(error) : error;
}

/** Only a change to the Shoot, or to an object that it names, mends this. */
export const configurationProblem = (message: string): PawlError =>
  new PawlError('Misconfigured', message, { retryable: false, codes: ['ERR_CONFIGURATION_PROBLEM'] });
