import { expect, test } from 'vitest';
import { rowOf } from '../../../../src/cli/fleet/rows.js';
import { packageRef } from '../../../../src/operations/packages/rules/names.js';

test.each([
  { status: 'True', want: 'Healthy' },
  { status: 'True', reason: 'AwaitingActivation', want: 'Inactive' },
  { status: 'False', want: 'Unhealthy' },
])('pawl status shows a package as $want', ({ status, reason, want }) => {
  const pkg = { metadata: { name: 'dns' }, status: { conditions: [{ type: 'Healthy', status, reason }] } };
  expect(rowOf(packageRef('provider', 'dns'), pkg, undefined).status).toBe(want);
});
