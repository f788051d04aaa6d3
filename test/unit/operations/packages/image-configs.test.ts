import { expect, test } from 'vitest';
import { parseReference } from '../../../../src/lib/oci/reference.js';
import { assertRunsWhatIsSigned, routeOf } from '../../../../src/operations/packages/rules/image-configs.js';

const config = (name, prefixes, spec) => ({
  metadata: { name },
  spec: { matchImages: [prefixes].flat().map((prefix) => ({ type: 'Prefix', prefix })), ...spec },
});
const rewrite = (prefix) => ({ rewriteImage: { prefix } });
const login = (name) => ({ registry: { authentication: { pullSecretRef: { name } } } });
const signed = (authority = {}) => ({
  verification: { provider: 'Cosign', cosign: { authorities: [{ name: 'ours', ...authority }] } },
});
const route = (configs, image = 'a.io/acme/db:v1', spec = {}) =>
  routeOf(configs, image, spec, (name) => parseReference(name, 'a.io'));

test.each([
  ['no match', [config('x', 'b.io/', rewrite('m.io/'))], 'a.io/acme/db:v1'],
  ['an empty prefix', [config('x', '', rewrite('m.io/'))], 'a.io/acme/db:v1'],
  ['its longest prefix', [config('x', ['a.io/', 'a.io/acme/'], rewrite('m.io/'))], 'm.io/db:v1'],
  ['a prefix without the default registry', [config('x', 'acme/', rewrite('m.io/'))], 'm.io/db:v1'],
  ['a tag', [config('x', 'a.io/acme/db:v1', rewrite('m.io/db:v2'))], 'm.io/db:v2'],
  [
    'the longer of two',
    [config('x', 'a.io', rewrite('m.io')), config('y', 'a.io/', rewrite('n.io/'))],
    'n.io/acme/db:v1',
  ],
  [
    'a tie, by name',
    [config('y', 'a.io', rewrite('n.io')), config('x', 'a.io', rewrite('m.io'))],
    'm.io/acme/db:v1',
  ],
  [
    'only once',
    [config('x', 'a.io', rewrite('m.io')), config('y', 'm.io', rewrite('n.io'))],
    'm.io/acme/db:v1',
  ],
  [
    'past a longer one for another purpose',
    [config('x', 'a.io', rewrite('m.io')), config('y', 'a.io/acme', login('s'))],
    'm.io/acme/db:v1',
  ],
])('rewrites: %s', (_name, configs, image) => expect(route(configs).image).toBe(image));

test('matches all else against the rewritten name', () => {
  const configs = [
    config('mirror', 'a.io/', { ...rewrite('m.io/'), ...login('origin') }),
    config('login', 'm.io/', login('mirror')),
    config('runtime', 'm.io/acme/', { runtime: { configRef: { name: 'big' } } }),
  ];
  const spec = { packagePullSecrets: [{ name: 'own' }], runtimeConfigRef: { name: 'small' } };
  expect(route(configs, 'acme/db:v1', spec)).toMatchObject({
    pullSecrets: [{ name: 'own' }, { name: 'mirror' }],
    runtimeConfig: 'big',
    demand: undefined,
    applied: [
      { name: 'mirror', reason: 'RewriteImage' },
      { name: 'login', reason: 'SetImagePullSecret' },
      { name: 'runtime', reason: 'ConfigureRuntime' },
    ],
  });
});

test.each([
  ['a.io/acme/', 'acme/db:v1'],
  ['a.io/acme/', 'https://A.io//acme/db:v1'],
  ['a.io/acme/', 'a.io:443/acme/db:v1'],
  ['a.io/acme/', 'a.io./acme/db:v1'],
  ['docker.io/library/', 'index.docker.io/db:v1'],
  ['', 'b.io/db:v1'],
  ['acme/', 'a.io/acme/db:v1'],
  ['acme/db:v1', 'a.io:443/acme/db:v1'],
])('a demand for %j covers %s', (prefix, image) =>
  expect(route([config('x', prefix, signed())], image).demand?.config).toBe('x'),
);

test('a prefix without a registry covers only the default one', () =>
  expect(route([config('x', 'acme/', signed())], 'b.io/acme/db:v1').demand).toBeUndefined());

test('a demand follows its image to a mirror, unless the mirror has its own', () => {
  const origin = config('origin', 'a.io/acme/', { ...rewrite('m.io/'), ...signed() });
  expect(route([origin])).toMatchObject({ image: 'm.io/db:v1', demand: { config: 'origin' } });
  expect(route([origin, config('mirror', 'm.io/', signed())]).demand?.config).toBe('mirror');
});

test.each([
  [{ verificaton: {} }, 'verificaton'],
  [{ verification: { provider: 'Notary' } }, 'verification.provider'],
  [{ verification: { provider: 'Cosign' } }, 'verification.cosign'],
  [{ verification: { provider: 'Cosign', cosign: { authorities: [] } } }, 'authorities'],
  [signed({ ctlog: {} }), 'ctlog'],
  [rewrite(''), 'rewriteImage.prefix'],
  [{ runtime: { configRef: { kind: 'ControllerConfig', name: 'x' } } }, 'runtime.configRef.kind'],
])('%j blocks what it matches, and nothing else', (spec, field) => {
  const configs = [config('odd', 'a.io/', spec)];
  expect(() => route(configs)).toThrow(new RegExp(`ImageConfig odd cannot be honoured: .*${field}`));
  expect(route(configs, 'b.io/db:v1').applied).toEqual([]);
});

test('an unknown way to match blocks every image', () => {
  const configs = [{ metadata: { name: 'odd' }, spec: { matchImages: [{ type: 'Glob', prefix: '*' }] } }];
  expect(() => route(configs)).toThrow('matchImages[0].type');
});

test('a runtime config may replace only an image that need not be signed', () => {
  const admitted = (configs) => ({ ...route(configs), podImage: 'a.io/acme/db:v1' });
  expect(() => assertRunsWhatIsSigned(admitted([]), 'other')).not.toThrow();
  expect(() => assertRunsWhatIsSigned(admitted([config('x', 'a.io', signed())]), 'other')).toThrow(
    'DeploymentRuntimeConfig default runs another image',
  );
});
