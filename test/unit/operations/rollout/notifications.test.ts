import { expect, test } from 'vitest';
import {
  bodyOf,
  delivered,
  withNotifications,
} from '../../../../src/operations/rollout/rules/notifications.js';
import { obeyed } from '../../../../src/operations/rollout/rules/orders.js';
import { recordOf, startedAt, statusOf, track } from './fixtures.js';

const policy = { name: 'default', spec: { notify: { secretRef: { name: 'hook' } } } };
const under = (status) => statusOf({ policy, ...status });
const waiting = { wave: 'canary', awaiting: 'Approval' };

test.each([
  ['a halt', {}, { state: 'Halted' }, ['Halted']],
  ['a halt that stands', { state: 'Halted' }, { state: 'Halted', message: 'other' }, []],
  ['an approval', {}, waiting, ['AwaitingApproval']],
  ['the same approval', waiting, { ...waiting, progress: '1/2' }, []],
  ["the next wave's approval", waiting, { ...waiting, wave: 'rest' }, ['AwaitingApproval']],
  ['a pause', waiting, { ...waiting, state: 'Paused' }, []],
  ['a rollback', { state: 'Halted' }, { state: 'RollingBack' }, ['RollingBack']],
  ["a rollback's end", { state: 'RollingBack' }, { state: 'RolledBack' }, ['RolledBack']],
  ['an abort', {}, { state: 'Aborted' }, ['Aborted']],
  ['success', {}, { state: 'Succeeded' }, ['Succeeded']],
  [
    'a newer version',
    { state: 'Halted' },
    { ...waiting, target: '3.0.0' },
    ['Superseded', 'AwaitingApproval'],
  ],
  ['a first record', undefined, { state: 'Succeeded' }, []],
  ['a record that released nothing', {}, { state: 'Succeeded', previous: '2.0.0' }, []],
  ['a new webhook', { state: 'Succeeded', policy: undefined }, { state: 'Succeeded' }, []],
  ['a halt with no webhook', {}, { state: 'Halted', policy: { name: 'default', spec: {} } }, []],
])('what is sent of %s', (_what, before, after, want) => {
  const { outbox } = withNotifications(before && under(before), under(after), startedAt);
  expect(outbox?.pending.map(({ event }) => event) ?? []).toEqual(want);
});

test('a full outbox drops the oldest, and the next delivery says how many', () => {
  let status = under({});
  for (let wave = 0; wave < 53; wave++)
    status = withNotifications(status, { ...status, ...waiting, wave: `${wave}` }, startedAt);
  const { pending, dropped } = status.outbox;
  expect([new Set(pending.map(({ id }) => id)).size, pending[0].wave, dropped]).toEqual([50, '3', 3]);
  expect(bodyOf(track, pending[0], dropped).text).toMatch(/dropped: 3$/);
  expect(delivered({ ...status.outbox, error: 'down' }, pending[0].id, 3)).toEqual({
    pending: pending.slice(1),
  });
});

test("a person's text can neither mention nor link, and the fields keep it as it was", () => {
  const reason = '<!channel> <@U1> @here #ops\n<https://a.invalid|b> www.a.invalid [c](/d) R&D';
  const { outbox } = obeyed(recordOf({ policy }), { verb: 'rollback', by: '@al', at: startedAt, reason });
  const body = bodyOf(track, outbox.pending[0]);
  expect(body.text).not.toMatch(/[<>]|[@#]\w|:\/\/|\.[a-z]|\]\(|&(?!amp;|lt;|gt;)/);
  expect(body.text.replaceAll('\u200b', '').split('\n')).toEqual([
    "app/regular 2.0.0 is being rolled back: rolling back, at @al's order",
    'Reason: &lt;!channel&gt; &lt;@U1&gt; @here #ops &lt;https://a.invalid|b&gt; www.a.invalid [c](/d) R&amp;D',
  ]);
  expect(body).toMatchObject({
    event: 'RollingBack',
    rollout: { ...track, version: '2.0.0', by: '@al', reason },
  });
  expect(body).not.toHaveProperty('channel');
});
