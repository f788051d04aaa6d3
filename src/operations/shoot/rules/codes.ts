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

/** Whether a code says that retrying cannot help, which makes the Shoot `Failed`. */
export const hasFinalCode = (codes: string[] = []): boolean => codes.some((code) => finalCodes.has(code));

/** The error for a shoot that cannot be emptied. It is retried, and its code permits a forced deletion. */
export const cleanupFailure = (cause: unknown): PawlError =>
  new PawlError(classOf(cause), messageOf(cause), { cause, codes: [cleanupCode] });

/** For `.catch()` on a deletion's calls to the shoot. Users can break those, so any failure is forceable. */
export function throwForceable(error: unknown): never {
  throw error instanceof PawlError && error.codes.length === 0 ? cleanupFailure(error) : error;
}

/** An error that only a change to the Shoot, or to an object that it names, can fix. */
export const configurationProblem = (message: string): PawlError =>
  new PawlError('Misconfigured', message, { retryable: false, codes: ['ERR_CONFIGURATION_PROBLEM'] });
