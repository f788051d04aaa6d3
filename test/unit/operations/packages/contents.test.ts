import { describe, expect, test } from 'vitest';
import {
  enrich,
  holds,
  readContents,
  underFinalNames,
} from '../../../../src/operations/packages/rules/contents.js';
import { metaObject, sampleComposition, sampleCrd } from '../../../../src/sandbox/packages/samples.js';
import { sampleWebhooks } from '../../../support/packages.js';

const crd = sampleCrd('Zone', 'dns.test');
const composition = sampleComposition('zones');
const provider = metaObject('Provider', 'dns');
const server = { caBundle: 'Y2E=', service: { name: 'dns', namespace: 'system', port: 9443 } };

describe('the kinds that a package installs', () => {
  test.each([
    { why: 'all match', kind: 'Provider', shipped: [crd], want: [crd] },
    { why: 'some match', kind: 'Configuration', shipped: [crd, composition], want: [composition] },
    { why: 'none match', kind: 'Provider', shipped: [composition], want: [] },
    { why: 'there are none', kind: 'Provider', shipped: [], want: [] },
  ])('$why', ({ kind, shipped, want }) => {
    const { objects, dropped } = readContents([metaObject(kind, 'dns'), ...shipped], kind.toLowerCase());
    expect(objects).toEqual(want);
    expect(dropped).toEqual(shipped.filter((each) => !want.includes(each)));
  });

  test.each([
    { cause: 'but has 0', documents: [crd] },
    { cause: 'but has 2', documents: [provider, { ...provider }] },
    { cause: 'it is a Function, not a Provider', documents: [metaObject('Function', 'f')] },
    { cause: 'apiVersion', documents: [{ ...provider, apiVersion: 'meta.pkg.crossplane.io/v9' }] },
    {
      cause: 'names no package',
      documents: [metaObject('Provider', 'p', { dependsOn: [{ version: '1' }] })],
    },
    {
      cause: 'no package may ship Pod p',
      documents: [provider, { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p' } }],
    },
  ])('refused: $cause', ({ cause, documents }) => {
    expect(() => readContents(documents, 'provider')).toThrow(cause);
  });

  test('duplicates are refused after renaming', () => {
    const hooks = sampleWebhooks('Validating', 'dns.test');
    expect(() => underFinalNames([hooks, { ...hooks, metadata: { name: 'second' } }], provider)).toThrow(
      'ValidatingWebhookConfiguration crossplane-provider-dns',
    );
  });
});

describe.each([
  ['labels', 'commonLabels'],
  ['annotations', 'commonAnnotations'],
])('common %s', (field, specField) => {
  test.each([
    { why: 'none to add', own: { a: '1' }, want: { a: '1' } },
    { why: 'the object has none', common: { b: '2' }, want: { b: '2' } },
    { why: 'distinct keys are joined', own: { a: '1' }, common: { b: '2' }, want: { a: '1', b: '2' } },
    { why: "the revision's value wins", own: { a: '1' }, common: { a: '2' }, want: { a: '2' } },
  ])('$why', ({ own, common, want }) => {
    const object = Object.freeze({
      ...crd,
      metadata: Object.freeze({ name: 'n', [field]: Object.freeze(own) }),
    });
    const result = enrich(object, { [specField]: common }, undefined).metadata[field];
    expect(result).toEqual(want);
    expect(result).not.toBe(common);
  });
});

test.each([
  { why: 'a path is kept', clientConfig: { service: { name: 'x', path: '/admit' } }, path: '/admit' },
  { why: 'a URL gives way to the Service', clientConfig: { url: 'https://dns.test/admit' }, path: '/admit' },
  { why: 'missing structures are made' },
])('pointing at the provider: $why', ({ clientConfig, path }) => {
  const want = { caBundle: server.caBundle, service: { ...server.service, path } };
  const hooks = { ...sampleWebhooks('Mutating', 'dns.test'), webhooks: [{ clientConfig }] };
  const conversion = { strategy: 'Webhook', webhook: clientConfig && { clientConfig } };
  expect(enrich(hooks, {}, server).webhooks[0].clientConfig).toEqual(want);
  for (const kind of [
    {},
    { apiVersion: 'apiextensions.crossplane.io/v1alpha1', kind: 'ManagedResourceDefinition' },
  ]) {
    const definition = enrich({ ...crd, ...kind, spec: { conversion } }, {}, server);
    expect(definition.spec.conversion.webhook.clientConfig).toEqual(want);
  }
});

test.each([
  [{ a: 1, defaulted: 2 }, { a: 1 }, true],
  [{}, { a: false, b: [], c: {}, d: null }, true],
  [{ a: true }, { a: false }, false],
  [{ a: [1, 2] }, { a: [1] }, false],
  [{ a: [{ b: 1 }] }, { a: [{ b: 2 }] }, false],
  [{}, { a: { b: 'x' } }, false],
])('%j holds %j: %s', (live, wanted, want) => {
  expect(holds(live, wanted)).toBe(want);
});
