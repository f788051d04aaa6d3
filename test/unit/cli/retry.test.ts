import { expect, test, vi } from 'vitest';
import { retry } from '../../../src/cli/retry.js';
import { classOf } from '../../../src/lib/errors.js';

const ref = { kind: 'kyma', namespace: 'kcp-system', name: 'a' };
const hold = { 'pawl.dev/hold': 'by hand' };

test.each([
  { why: 'a hold that came after the listing stays', listed: 'Retrying', state: 'Held', sent: false },
  {
    why: 'also before its run is parked',
    listed: 'Retrying',
    state: 'Held',
    status: 'CANCELLED',
    annotations: hold,
    sent: false,
  },
  {
    why: 'a hold that has gone stops nothing',
    listed: 'Pending',
    state: 'Held',
    status: 'CANCELLED',
    sent: true,
  },
  { why: 'an announced hold is released', listed: 'Held', state: 'Held', sent: true },
  { why: 'so is that of a named object', state: 'Held', sent: true },
  { why: 'any other change of state is retried', listed: 'Retrying', state: 'Blocked', sent: true },
])('$why', async ({ listed, state, status = 'RUNNING', annotations, sent }) => {
  const signalWithStart = vi.fn(async () => ({ signaledRunId: 'r' }));
  const typedSearchAttributes = { get: ({ name }) => (name === 'PawlState' ? state : undefined) };
  const describe = async () => ({ status: { name: status }, startTime: new Date(), typedSearchAttributes });
  const client = {
    withDeadline: (_deadline, work) => work(),
    workflow: { getHandle: () => ({ describe }), signalWithStart },
  };
  const controlPlane = async () => ({ get: async () => ({ metadata: { annotations } }) });
  const failure = await retry({ client, controlPlane }, ref, {}, {}, listed && { state: listed }).then(
    () => undefined,
    classOf,
  );
  expect([signalWithStart.mock.calls.length, failure]).toEqual(sent ? [1, undefined] : [0, 'Conflict']);
});
