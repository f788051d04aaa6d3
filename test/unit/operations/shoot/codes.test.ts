import { expect, test } from 'vitest';
import {
  cleanupCode,
  configurationProblem,
  throwForceable,
} from '../../../../src/operations/shoot/rules/codes.js';
import { ApiError, UnreachableError } from '../../../../src/lib/kube/errors.js';

test.each([
  { why: 'a broken webhook', error: new ApiError(500, 'InternalError', 'no'), codes: [cleanupCode] },
  { why: 'a role that was removed', error: new ApiError(403, 'Forbidden', 'no'), codes: [cleanupCode] },
  { why: 'a silent API server', error: new UnreachableError('no'), codes: [cleanupCode] },
  { why: 'a code of its own', error: configurationProblem('no'), codes: ['ERR_CONFIGURATION_PROBLEM'] },
])('a deletion that meets $why fails with $codes', async ({ error, codes }) => {
  const { errorClass, retryable } = error;
  await expect(Promise.reject(error).catch(throwForceable)).rejects.toMatchObject({
    errorClass,
    retryable,
    codes,
  });
});
