import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import {
  embeddedIdentity,
  legacyReleaseOf,
  readDescriptor,
  releaseOf,
  repositoryOf,
} from '../../../../src/operations/kyma/rules/descriptor.js';
import { contentDigest, hexOf } from '../../../../src/lib/oci/digest.js';
import { hasUpstream, upstream } from '../../../support/upstream.js';

const layer = (name, access = {}) => ({
  name,
  access: { type: 'localBlob', localReference: name, ...access },
});
const image = (type, imageReference) => ({ name: 'image', access: { type, imageReference } });
const raw = layer('raw-manifest');
const descriptor = (resources, repositoryContexts = [{ baseUrl: 'reg.test' }]) =>
  readDescriptor({ component: { name: 'acme.test/dns', version: '1.0.0', repositoryContexts, resources } });

test('the raw manifest becomes the source, and plain artifacts the localized images', () => {
  const resources = [
    image('ociArtifact', 'a:1'),
    image('ociRegistry', 'b:1'),
    raw,
    layer('config'),
    layer('x'),
  ];
  const source = { repo: 'mirror.test/sub', name: 'acme.test/dns', type: 'oci-ref' };
  expect(releaseOf(descriptor(resources), 'mirror.test/sub')).toEqual({
    version: '1.0.0',
    source: { ...source, ref: 'raw-manifest' },
    config: { ...source, ref: 'config' },
    localizedImages: ['a:1'],
  });
});

test.each([
  { why: 'a tar is a directory', access: { mediaType: 'application/x-tar' }, want: { type: 'oci-dir' } },
  {
    why: 'access types may be versioned',
    access: { type: 'localOciBlob/v1', digest: 'd' },
    want: { ref: 'd' },
  },
  {
    why: 'the last context maps the name',
    contexts: [{}, { componentNameMapping: 'sha256-digest' }],
    want: { name: hexOf(contentDigest('acme.test/dns')) },
  },
])('$why', ({ access, contexts, want }) => {
  expect(releaseOf(descriptor([layer('raw-manifest', access)], contexts), 'r').source).toMatchObject(want);
});

test.each([
  { cause: 'no layer named raw-manifest', resources: [layer('chart')] },
  { cause: 'unsupported access type s3', resources: [raw, image('s3')] },
  { cause: 'names no digest', resources: [layer('raw-manifest', { localReference: undefined })] },
  { cause: 'no repository context', resources: [raw], contexts: [] },
  { cause: 'componentNameMapping "md5"', resources: [raw], contexts: [{ componentNameMapping: 'md5' }] },
  { cause: 'component.resources[0].access', resources: [{ name: 'a' }] },
])('a descriptor is refused: $cause', ({ cause, resources, contexts }) => {
  expect(() => releaseOf(descriptor(resources, contexts), 'r')).toThrow(cause);
});

test.each([
  [{ baseUrl: 'http://reg.test/' }, 'http://reg.test/component-descriptors'],
  [{ baseUrl: 'reg.test', subPath: 'a/b' }, 'reg.test/a/b/component-descriptors'],
  [{ baseUrl: 'reg.test/component-descriptors' }, 'reg.test/component-descriptors'],
])('a legacy descriptor in %j installs its last layer from %s', (context, repo) => {
  const { source } = legacyReleaseOf(
    descriptor(
      ['a', 'b', 'crds', 'config'].map((name) => layer(name)),
      [context],
    ),
  );
  expect(source).toMatchObject({ repo, ref: 'b' });
  expect(repositoryOf(source)).toBe(`${repo}/acme.test/dns`);
});

test('a credential label that would select every Secret is refused', () => {
  const labelled = { ...raw, labels: [{ name: 'oci-registry-cred', value: {} }] };
  expect(() => legacyReleaseOf(descriptor([labelled]))).toThrow('not a map of labels');
});

test('any JSON that is no descriptor is refused as such', () => {
  const junk = fc.oneof(fc.jsonValue(), fc.record({ component: fc.jsonValue(), meta: fc.jsonValue() }));
  const property = fc.property(junk, (value) => {
    expect(() => embeddedIdentity({ spec: { descriptor: value } })).toThrow(/^invalid OCM descriptor: /);
  });
  fc.assert(property, { seed: 1 });
});

describe.skipIf(!hasUpstream)("Lifecycle Manager's templates", () => {
  const template = (name) => load(readFileSync(upstream(`kyma/samples/${name}.yaml`), 'utf8'));

  test('a transferred component has a tar layer and three images', () => {
    const { spec } = template('moduletemplate_template_operator_transferred');
    const { source, localizedImages } = releaseOf(readDescriptor(spec.descriptor), 'r');
    expect(source).toMatchObject({ type: 'oci-dir', ref: expect.stringMatching(/^sha256:6c84d6/) });
    expect(localizedImages).toHaveLength(3);
  });

  test.each([
    ['moduletemplate_template_operator_v2_fast', '2.4.2-e2e-test', 'b4e9c3', false],
    ['operator_v1beta2_moduletemplate_ocm.software.v3alpha1', 'v0.0.1', 'c515d4', false],
    ['operator_v1beta2_moduletemplate_kcp-module-cred-label', 'v1.6.0', '8f01a5', true],
  ])('%s is version %s', (name, version, hex, selects) => {
    const legacy = template(`legacy/${name}`);
    const { source } = legacyReleaseOf(readDescriptor(legacy.spec.descriptor));
    expect(embeddedIdentity(legacy)).toEqual({ componentName: source.name, version });
    expect(source.ref).toContain(`sha256:${hex}`);
    expect('credSecretSelector' in source).toBe(selects);
  });
});
