import { describe, expect, test } from 'vitest';
import { kinds, secretData } from '../../../../src/lib/kube/objects.js';
import { advertisedAddressesOf, describeShoot } from '../../../../src/operations/shoot/rules/describe.js';
import { externalDomainOf, gardenDomainsOf } from '../../../../src/operations/shoot/rules/domains.js';
import {
  issuerHostOf,
  secretsByRole,
  secretsOfRole,
} from '../../../../src/operations/shoot/rules/garden-secrets.js';
import {
  managedSeedApiServerOf,
  managedSeedOf,
} from '../../../../src/operations/shoot/rules/managed-seed.js';
import { ingressHostOf, internalDomainOf } from '../../../../src/operations/shoot/rules/names.js';
import { ingressHostsOf } from '../../../../src/operations/shoot/rules/observability.js';
import { minutesAgo, profile, seedOf, shootOf } from './fixtures.js';

const secret = (role: string, data = {}, annotations = {}, name = role) => ({
  ...kinds.Secret,
  metadata: { name, namespace: 'garden', labels: { 'gardener.cloud/role': role }, annotations },
  data: secretData(data),
});
const domainSecret = (role: string, domain: string, more = {}) =>
  secret(
    role,
    {},
    { 'dns.gardener.cloud/provider': 'aws', 'dns.gardener.cloud/domain': domain, ...more },
    domain,
  );
const byRole = (...secrets) => secretsByRole(secrets, () => {});

describe('secrets by role', () => {
  test('are keyed by role and domain, and a badly annotated domain is left out', () => {
    const leftOut = [];
    const secrets = [
      domainSecret('internal-domain', 'in.example'),
      domainSecret('default-domain', 'example.com'),
      secret('default-domain'),
      secret('alerting', { auth_type: 'smtp' }),
      secret('shoot-service-account-issuer', { hostname: 'id.example\n' }),
      secret('constructor'),
    ];
    const map = secretsByRole(secrets, (each) => leftOut.push(each));
    expect([...map.keys()]).toEqual([
      'internal-domain',
      'default-domain-example.com',
      'alerting',
      'shoot-service-account-issuer',
    ]);
    expect(leftOut).toEqual([secrets[2]]);
    expect(secretsOfRole(map, 'default-domain')).toEqual([secrets[1]]);
    expect(issuerHostOf(map)).toBe('id.example');
  });

  test.each([
    [[secret('global-monitoring'), secret('global-monitoring')], 'at most one global-monitoring'],
    [[secret('alerting', { auth_type: 'pigeon' })], 'auth_type'],
    [[secret('shoot-service-account-issuer')], 'service account issuer secret is missing a hostname key'],
    [
      [secret('shoot-service-account-issuer', { hostname: ' ' })],
      'service account issuer secret has an empty hostname key',
    ],
    [[secret('openvpn-diffie-hellman')], 'dh2048.pem'],
  ])('are checked: %#', (secrets, message) => {
    expect(() => byRole(...secrets)).toThrow(message);
  });

  test('give domains by priority, unless the Seed has its own', () => {
    const secrets = byRole(
      domainSecret('default-domain', 'a.example'),
      domainSecret('default-domain', 'b.example', { 'dns.gardener.cloud/domain-default-priority': '5' }),
    );
    const domains = (seed) => gardenDomainsOf(seed, secrets).defaults.map(({ domain }) => domain);
    expect(domains(seedOf())).toEqual(['b.example', 'a.example']);
    expect(domains(seedOf({ dns: { defaults: [{ type: 'gcp', domain: 'c.example' }] } }))).toEqual([
      'c.example',
    ]);
  });
});

describe('domains', () => {
  const account = { name: 'account', namespace: 'elsewhere' };
  const defaults = [{ domain: 'example.com', provider: 'aws', zone: 'z' }];
  const primary = (more = {}) => ({
    domain: 'notexample.com',
    providers: [{ type: 'gcp', primary: true, ...more }],
  });

  test.each(['example.com', 'internal.example.com'])('the internal one under %s', (domain) => {
    expect(internalDomainOf('foo', 'bar', domain)).toBe('foo.bar.internal.example.com');
  });

  test.each([
    { why: 'a default domain', dns: { domain: 'foo.bar.example.com' }, want: { provider: 'aws', zone: 'z' } },
    {
      why: "the shoot's account",
      dns: primary({ zones: { include: ['a', 'b'] } }),
      want: { provider: 'gcp', zone: undefined, credentials: account },
    },
    {
      why: 'its own Secret',
      dns: primary({ credentialsRef: { name: 'dns' }, zones: { include: ['a'] } }),
      want: { zone: 'a', credentials: { name: 'dns', namespace: 'garden-bar' } },
    },
  ])('the external record is written with $why', ({ dns, want }) => {
    expect(externalDomainOf(shootOf({ spec: { dns } }), 'bar', defaults, account)).toMatchObject({
      domain: dns.domain,
      ...want,
    });
  });

  test('only a deletion does without credentials for the external record', () => {
    const domainOf = (metadata: object) =>
      externalDomainOf(shootOf({ metadata, spec: { dns: primary() } }), 'bar', defaults, undefined);
    expect(() => domainOf({})).toThrow('needs a credentialsRef');
    expect(domainOf({ deletionTimestamp: minutesAgo(1) })).toEqual({
      domain: 'notexample.com',
      provider: 'gcp',
    });
  });

  test.each(['other.bar.example.com', 'foo.other.example.com', 'x.foo.bar.example.com'])(
    "%s could be another shoot's, and is refused",
    (domain) => {
      expect(() =>
        externalDomainOf(shootOf({ spec: { dns: { domain } } }), 'bar', defaults, account),
      ).toThrow('must be foo.bar.example.com');
    },
  );

  const described = (internal, annotations?) =>
    describeShoot({
      shoot: shootOf({
        annotations,
        spec: { kubernetes: { version: '1.34.9' }, networking: { services: '10.0.0.0/16' } },
      }),
      ...{ seed: seedOf(), cloudProfile: profile, projectName: 'bar', issuerHost: 'id.example' },
      domains: { internal, defaults: [] },
    });

  test('an operation needs the internal one', () => {
    expect(() => described(undefined)).toThrow('need an internal domain secret but found none');
  });

  test('the load balancer is advertised only when no domain is', () => {
    const urlOf = (host: string) => `https://${host}`;
    const unmanaged = described(
      { domain: 'nip.io', provider: 'unmanaged' },
      { 'authentication.gardener.cloud/issuer': 'managed' },
    );
    expect(advertisedAddressesOf(unmanaged, '192.0.2.1', urlOf)).toEqual([
      { name: 'unmanaged', url: 'https://192.0.2.1' },
      { name: 'service-account-issuer', url: 'https://id.example/projects/bar/shoots/uid-1/issuer' },
    ]);
    expect(advertisedAddressesOf(unmanaged, undefined, urlOf)).toBeUndefined();
    expect(advertisedAddressesOf(described(defaults[0]), '192.0.2.1', urlOf).map(({ name }) => name)).toEqual(
      ['internal', 'service-account-issuer'],
    );
  });
});

describe('ingress hosts', () => {
  test.each(['shoot--barProject--fooShoot', 'shoot-barProject--fooShoot'])('of %s', (id) => {
    expect(ingressHostOf('t', id, 'ingress.seed.example.com')).toBe(
      't-barProject--fooShoot.ingress.seed.example.com',
    );
  });

  test.each([
    [undefined, true, true, ['api', 'gu', 'au', 'p', 'v']],
    [undefined, false, true, ['api', 'gu', 'v']],
    ['production', true, false, ['api', 'gu', 'au', 'p']],
    ['production', false, false, ['api']],
    ['testing', true, true, ['api']],
  ])('with purpose %s, monitoring %s and Vali %s', (purpose, monitoring, vali, prefixes) => {
    const hosts = ingressHostsOf(
      shootOf({ spec: { purpose } }),
      'shoot--a--b',
      seedOf({ ingress: { domain: 'x' } }),
      { monitoring, vali },
    );
    expect(Object.values(hosts)).toEqual(prefixes.map((prefix) => `${prefix}-a--b.x`));
  });
});

describe("a ManagedSeed's API server", () => {
  const settingsOf = (text: string, namespace = 'garden') => {
    const value = text
      .replace(/\br=/, 'apiServer.replicas=')
      .replace(/\b(min|max)=/g, 'apiServer.autoscaler.$1Replicas=');
    const annotations = { 'shoot.gardener.cloud/managed-seed-api-server': value };
    const settings = managedSeedApiServerOf(shootOf({ metadata: { namespace }, annotations }));
    return settings && [settings.replicas, settings.minReplicas, settings.maxReplicas];
  };

  test.each([
    ['r=3', [3, 3, 3]],
    ['r=3,min=3,max=6', [3, 3, 6]],
    ['max=2,other=1,flag', [3, 2, 2]],
    ['other=1, r=5', undefined],
  ])('%s gives %s', (text, want) => {
    expect(settingsOf(text)).toEqual(want);
    expect(settingsOf(text, 'garden-dev')).toBeUndefined();
  });

  test.each([
    ['min=3', 'apiSrvMaxReplicas has to be specified for ManagedSeed API server autoscaler'],
    ['r=foo', 'not a 32-bit integer'],
    ['min=1,max=2147483648', 'not a 32-bit integer'],
    ['r=-1,min=3,max=3', 'replicas must be greater than 0'],
    ['r=3,min=3,max=2', 'maxReplicas must not be below minReplicas'],
  ])('%s is refused', (text, message) => {
    expect(() => settingsOf(text)).toThrow(message);
  });

  test('belongs to one ManagedSeed at most', () => {
    const [own, other] = ['foo', 'other'].map((name) => ({ spec: { shoot: { name } } }));
    expect(managedSeedOf(shootOf(), [other, own])).toBe(own);
    expect(() => managedSeedOf(shootOf(), [own, own])).toThrow(
      'found more than one ManagedSeed objects for shoot garden-bar/foo',
    );
  });
});
