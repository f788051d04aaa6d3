import fc from 'fast-check';
import { expect, test } from 'vitest';
import { detailOf } from '../../../src/cli/fleet/detail.js';
import { listObjects } from '../../../src/cli/fleet/objects.js';
import { adviceOn } from '../../../src/cli/fleet/read.js';
import { formatAge, renderDetail, renderRows } from '../../../src/cli/fleet/render.js';
import { joinRows } from '../../../src/cli/fleet/rows.js';
import { resolveShortName } from '../../../src/cli/fleet/short-names.js';
import { printable, printableJson } from '../../../src/cli/terminal.js';
import { ApiError } from '../../../src/lib/kube/errors.js';

const now = Date.parse('2030-01-01T12:00:00Z');
const since = '2030-01-01T11:55:00.000Z';
const ref = (name) => ({ kind: 'kyma', namespace: 'kcp-system', name });
const stored = (name, metadata = {}, status = undefined) => ({
  ref: ref(name),
  object: { metadata: { name, ...metadata }, status },
});
const run = (name, rest) => ({ ref: ref(name), open: true, runId: 'r', status: 'RUNNING', since, ...rest });
const converged = { annotations: { 'pawl.dev/converged': '{"inputs":"x"}' } };

test('the table joins runs with objects, trouble first', () => {
  const rows = joinRows(
    [
      stored('done', converged, { state: 'Ready', lastOperation: { lastUpdateTime: since } }),
      stored('down', converged, { state: 'Error' }),
      stored('new'),
      stored('held', { annotations: { 'pawl.dev/hold': 'by hand' } }),
      stored('skipped', { labels: { 'operator.kyma-project.io/skip-reconciliation': 'True' } }),
    ],
    [
      run('down', { state: 'Retrying', step: 'Plan', errorClass: 'Unreachable' }),
      run('gone', { state: 'Running' }),
    ],
  );
  expect(renderRows(rows, now).split('\n')).toEqual([
    'OBJECT                   STATE      STATUS  STEP  ERROR        SINCE',
    'kyma/kcp-system/down     Retrying   Error   Plan  Unreachable  5m ago',
    'kyma/kcp-system/held     Held       -       -     -            -',
    'kyma/kcp-system/new      Pending    -       -     -            -',
    'kyma/kcp-system/gone     Running    -       -     -            5m ago',
    'kyma/kcp-system/skipped  Skipped    -       -     -            -',
    'kyma/kcp-system/done     Succeeded  Ready   -     -            5m ago',
  ]);
});

test('a silent watcher and a hold are noted, whatever their annotations say', () => {
  const noted = (name, annotations) =>
    stored(name, { annotations: { ...converged.annotations, ...annotations } });
  const hold = { specs: {}, deleting: false, since, runId: 'r', by: 'ada', reason: 'INC\u001b7' };
  const objects = [
    noted('a', {}),
    noted('b', { 'pawl.dev/watcher-silent-since': since }),
    noted('c', { 'pawl.dev/watcher-silent-since': 'noon' }),
    noted('d', { 'pawl.dev/hold': JSON.stringify(hold) }),
  ];
  expect(renderRows(joinRows(objects, []), now).split('\n')).toEqual([
    'OBJECT             STATE      STATUS  STEP  ERROR  SINCE   NOTE',
    'kyma/kcp-system/d  Held       -       -     -      5m ago  cancelled by ada: INC\\u001b7',
    'kyma/kcp-system/b  Succeeded  -       -     -      -       watcher silent for 5m',
    'kyma/kcp-system/c  Succeeded  -       -     -      -       watcher silent for some time',
    'kyma/kcp-system/a  Succeeded  -       -     -      -',
  ]);
});

test('an explicit hold shows its expiry, and pins their modules', () => {
  const until = '2030-01-08T12:00:00Z';
  const hold = { specs: {}, deleting: false, since, runId: '', by: 'ada', explicit: true, until };
  const held = stored('a', {
    annotations: { 'pawl.dev/hold': JSON.stringify(hold), 'pin.pawl.dev/keda': '{}' },
  });
  expect(renderRows(joinRows([held], []), now)).toMatch(/held for 7d more by ada; keda pinned$/);
  const detail = detailOf(ref('a'), held.object, run('a'), { state: 'Held', steps: [] });
  const freeze = { by: 'bob', reason: 'INC-7', since, allWrites: true };
  expect(
    renderDetail({ ...detail, freeze }, now)
      .split('\n')
      .slice(2, 6),
  ).toEqual([
    'Held by:     ada',
    `Held until:  ${until}`,
    'Pinned:      keda',
    `Frozen:      no writes since ${since}, by bob: INC-7`,
  ]);
});

test.each([undefined, 'Running'])('a held object whose parked run is %s is Held', (state) => {
  const held = stored('a', { annotations: { 'pawl.dev/hold': 'by hand' } });
  expect(joinRows([held], [run('a', { state })])).toMatchObject([{ state: 'Held' }]);
});

test('a terminated run does not lend its last state to the object', () => {
  const terminated = run('a', {
    open: false,
    status: 'TERMINATED',
    state: 'Retrying',
    errorClass: 'Unreachable',
  });
  const detail = detailOf(ref('a'), stored('a').object, terminated, undefined);
  expect(detail).toMatchObject({ state: 'Pending', nextAction: expect.stringContaining('retry') });
  expect(detail.errorClass).toBeUndefined();
});

test.each(['shoot', 'provider', 'configuration'])(
  'a %s is listed only if Pawl has a mark or a run for it',
  (kind) => {
    const of = (each) => ({ ...each, ref: { ...each.ref, kind } });
    const [foreign, ...own] = [
      stored('foreign'),
      stored('busy', {}, { state: 'Error' }),
      stored('done', converged),
    ].map(of);
    expect(joinRows([foreign, ...own], [of(run('busy', { state: 'Retrying' }))])).toMatchObject([
      { state: 'Retrying', status: 'Error' },
      { state: 'Succeeded' },
    ]);
    expect(detailOf(foreign.ref, foreign.object, undefined, undefined).nextAction).toContain(
      'may not look after',
    );
  },
);

test.each([
  { why: 'optional kinds may be forbidden', forbidden: /Shoot|Provider|Configuration/, failures: 0 },
  { why: 'unless one is named', forbidden: /Shoot/, named: ['kyma', 'shoot'], failures: 1 },
  { why: 'Kymas may not', forbidden: /Kyma/, failures: 1 },
  { why: 'those of features that are off may', forbidden: /Watcher|Secret|Rollout/, failures: 0 },
  { why: 'but not of a watcher that is on', forbidden: /Watcher|Secret/, swept: true, failures: 2 },
])('$why', async ({ forbidden, named, swept = false, failures }) => {
  const list = async ({ kind }) => {
    if (forbidden.test(kind)) throw new ApiError(403, 'Forbidden', 'no');
    return [];
  };
  expect((await listObjects({ list }, named, async () => swept)).failures).toHaveLength(failures);
});

test("an error's text cannot drive the terminal or forge a line", () => {
  const error = '\u001b[2Jgone\nState: Succeeded\u202e';
  const steps = [{ name: 'Apply\u009b', state: 'Retrying', attempts: 3, errorClass: 'Rejected', error }];
  const text = renderDetail(
    detailOf(ref('a'), undefined, run('a'), { state: 'Retrying', error, steps }),
    now,
  );
  expect(text).toContain(
    'Apply\\u009b  Retrying  3         Rejected: \\u001b[2Jgone State: Succeeded\\u202e',
  );
  expect(text.match(/^State:/gm)).toHaveLength(1);
});

test('no text prints a control character, and JSON still reads back the same', () => {
  const character = fc.integer({ min: 0, max: 0xff }).map((code) => String.fromCharCode(code));
  const isSafe = (text) => {
    expect(printable(text) + printableJson(text)).not.toMatch(/\p{Cc}/u);
    expect(JSON.parse(printableJson(text))).toBe(text);
  };
  fc.assert(fc.property(fc.string({ unit: character }), isSafe), { seed: 7 });
});

test.each([
  [-5000, '0s'],
  [119_000, '119s'],
  [120_000, '2m'],
  [47 * 3_600_000, '47h'],
  [72 * 3_600_000, '3d'],
])('%d ms is %s', (ms, text) => expect(formatAge(ms)).toBe(text));

test.each([
  ['Waiting', true, /pawl unfreeze/],
  ['Waiting', false, /usual/],
  ['Held', true, /usual/],
])('the advice on a %s Kyma in a freeze of all writes (%s)', (state, allWrites, want) => {
  expect(adviceOn({ kind: 'kyma', state, freeze: { allWrites }, nextAction: 'usual' })).toMatch(want);
});

test("a notification's run is found by its rollout's short name", async () => {
  const client = { list: async () => [{ metadata: { namespace: 'kcp-system', name: 'app.regular' } }] };
  expect(await resolveShortName(client, 'notification/app/regular')).toEqual({
    ...ref('app/regular'),
    kind: 'notification',
  });
});
