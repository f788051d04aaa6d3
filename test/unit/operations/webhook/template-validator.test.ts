import { expect, test } from 'vitest';
import { answerReview } from '../../../../src/operations/webhook/rules/admission.js';
import { validateTemplate } from '../../../../src/operations/webhook/rules/template-validator.js';

const v2 = (version) => ({
  descriptor: { meta: { schemaVersion: 'v2' }, component: { name: 'a.io/b', version } },
});
const v3 = (version) => ({
  descriptor: { apiVersion: 'ocm.software/v3alpha1', metadata: { name: 'a.io/b', version }, spec: {} },
});
const garbage = { descriptor: { some: 'thing' } };
const templateOf = (spec) => spec && { metadata: { name: 'sample' }, spec };

test.each([
  { why: 'a descriptor with a version is admitted', spec: v2('v1.2.3-rc.1') },
  { why: 'so is the newer schema', spec: v3('1.0.0') },
  { why: 'spec.version stands in for an empty descriptor', spec: { version: '1.0.0', descriptor: {} } },
  { why: 'and for an absent one', spec: { version: '1.0.0' } },
  { why: 'without either there is no version', spec: { descriptor: {} }, field: 'spec.descriptor' },
  {
    why: 'spec.version excuses no bad descriptor',
    spec: { ...garbage, version: '1.0.0' },
    field: 'spec.descriptor',
  },
  { why: 'a version must be semver', spec: v2('latest'), field: 'spec.descriptor.version' },
  { why: 'an upgrade is admitted', old: v2('1.9.0'), spec: v2('1.10.0') },
  { why: 'a pre-release of the same version is no downgrade', old: v2('1.0.0'), spec: v2('1.0.0-rc.1') },
  { why: 'a lower patch is one', old: v2('1.0.1'), spec: v3('v1.0.0'), field: 'spec.descriptor.version' },
  {
    why: 'emptying the descriptor hides none',
    old: v2('2.0.0'),
    spec: { version: '1.0.0' },
    field: 'spec.version',
  },
  {
    why: 'nor does keeping it',
    old: { ...v2('2.0.0'), version: '2.0.0' },
    spec: { ...v2('2.0.0'), version: '1.0.0' },
    field: 'spec.version',
  },
  { why: 'a bad template that is stored can lose its finalizer', old: garbage, spec: garbage },
  { why: 'and be mended', old: garbage, spec: v2('0.0.1') },
])('$why', ({ spec, old, field }) => {
  const denial = validateTemplate({ uid: '1', object: templateOf(spec), oldObject: templateOf(old) ?? null });
  expect(denial?.details.causes[0].field).toBe(field);
});

test.each(['admission.k8s.io/v1', 'admission.k8s.io/v1beta1'])(
  'a review in %s is answered in it',
  (apiVersion) => {
    const body = JSON.stringify({ apiVersion, request: { uid: 'abc', object: templateOf(v2('1.0.0')) } });
    expect(answerReview(body, validateTemplate)).toEqual({
      apiVersion,
      kind: 'AdmissionReview',
      response: { uid: 'abc', allowed: true },
    });
  },
);

test.each(['', '{', 'null', '{"apiVersion":"admission.k8s.io/v1"}'])('%j is no review', (body) => {
  expect(answerReview(body, validateTemplate)).toBeUndefined();
});
