import { expect, test } from 'vitest';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import {
  runtimeSpecAnnotation,
  runtimeSpecText,
  specInForce,
} from '../../../../src/operations/kyma/rules/runtime-spec.js';
import { kymaOf, manifestOf } from './fixtures.js';

const named = (...names) => ({ channel: 'regular', modules: names.map((name) => ({ name })) });
const numbered = (count, length = 0) =>
  named(...Array.from({ length: count }, (_, index) => `m${index}`.padEnd(length, 'x')));
const kyma = kymaOf(named('first'), {
  annotations: { [runtimeSpecAnnotation]: runtimeSpecText(named('last')) },
});

test.each([
  ['is within the limits', numbered(200), numbered(200), undefined],
  ['is missing', undefined, named('last'), undefined],
  ['lists too many', numbered(201), named('last'), 'LimitExceeded'],
  ['has too long a name', numbered(1, 254), named('last'), 'LimitExceeded'],
  [
    'is too large',
    { modules: [{ name: 'a', controller: 'x'.repeat(70_000) }] },
    named('last'),
    'LimitExceeded',
  ],
  ['has the channel "none"', { channel: 'none' }, undefined, 'InvalidSpec'],
])("the spec in force when the runtime's Kyma %s", (_case, asked, inForce, errorClass) => {
  const { spec, problem } = specInForce(kyma, asked && kymaOf(asked), [], true);
  expect([spec, problem?.errorClass]).toEqual([inForce, errorClass]);
});

test("with nothing remembered, the modules that are installed stand for the runtime's Kyma", () => {
  const status = { activeChannel: 'regular', modules: [{ name: 'theirs', state: 'Unmanaged' }] };
  const manifests = [
    manifestOf('plain'),
    manifestOf('early', { labels: { [labels.channel]: 'fast' } }),
    manifestOf('base', { labels: { [labels.mandatory]: 'true' } }),
    manifestOf('leaving', { deletionTimestamp: '2030-01-01T00:00:00Z' }),
  ];
  expect(specInForce(kymaOf(named('first'), {}, status), undefined, manifests, true).spec.modules).toEqual([
    { name: 'plain' },
    { name: 'early', channel: 'fast' },
    { name: 'theirs', managed: false },
  ]);
  expect(specInForce(kymaOf(named('first')), undefined, [], true).spec).toEqual(named('first'));
});

test.each([
  ['its status', { activeChannel: 'regular', modules: [{ name: 'first', state: 'Warning' }] }, []],
  [
    "a mandatory module's Manifest",
    undefined,
    [manifestOf('base', { labels: { [labels.mandatory]: 'true' } })],
  ],
])("a first pass that writes %s before the runtime's Kyma loses no module", (_case, status, manifests) => {
  const { spec } = specInForce(kymaOf(named('first'), {}, status), undefined, manifests, true);
  expect(spec.modules).toEqual([{ name: 'first' }]);
});

test('without sync, a list that is too long freezes the modules', () => {
  expect(specInForce(kymaOf(numbered(201)), undefined, [], false)).toEqual({
    problem: expect.objectContaining({ errorClass: 'LimitExceeded', state: 'Warning' }),
  });
});
