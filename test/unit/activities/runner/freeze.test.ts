import { expect, test } from 'vitest';
import {
  despiteFreeze,
  isRolloutRecord,
  writeFreezeReader,
  writeGuard,
} from '../../../../src/activities/runner/freeze.js';
import { classOf, PawlError } from '../../../../src/lib/errors.js';

const stored = (data) => ({ metadata: { name: 'pawl-freeze' }, data });
const everything = stored({ allWrites: 'true' });
const unreadable = () => Promise.reject(new PawlError('Unreachable', 'no answer'));
const secrets = '/api/v1/namespaces/a/secrets';

/** `watched` is undefined while the watch is recovering. */
function guardWith(watched, get = unreadable) {
  const cache = { watch: () => ({ isCurrent: () => !!watched, all: () => watched ?? [] }) };
  const guard = writeGuard(writeFreezeReader(cache, { get }), isRolloutRecord);
  return (path) => guard(path).then(() => 'sent', classOf);
}

test.each([
  { why: 'there is no freeze', watched: [], want: 'sent' },
  { why: 'only versions are frozen', watched: [stored({ by: 'ada' })], want: 'sent' },
  { why: 'all writes are frozen', watched: [everything], want: 'StalePlan' },
  { why: 'that was written by hand', watched: [stored({ allWrites: 'yes' })], want: 'StalePlan' },
  { why: 'only the server knows of the freeze', get: async () => everything, want: 'StalePlan' },
  { why: 'the server says that there is none', get: async () => undefined, want: 'sent' },
  { why: 'nobody can tell', want: 'Unreachable' },
])('a write when $why: $want', async ({ watched, get, want }) =>
  expect(await guardWith(watched, get)(secrets)).toBe(want),
);

test.each([
  ['/apis/pawl.dev/v1alpha1/namespaces/a/rollouts?fieldManager=pawl', 'sent'],
  ['/apis/pawl.dev/v1alpha1/namespaces/a/rollouts/app.regular', 'sent'],
  ['/apis/pawl.dev/v1alpha1/namespaces/a/webhookwirings/rollouts', 'StalePlan'],
  ['/apis/argoproj.io/v1alpha1/namespaces/a/rollouts/app', 'StalePlan'],
])('in a freeze, %s: %s', async (path, want) => expect(await guardWith([everything])(path)).toBe(want));

test('an exemption covers only its own writes', async () => {
  const write = guardWith([everything]);
  expect(await Promise.all([despiteFreeze(() => write(secrets)), write(secrets)])).toEqual([
    'sent',
    'StalePlan',
  ]);
});
