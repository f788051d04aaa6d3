import { describe, expect, test } from 'vitest';
import {
  bridgeFor,
  configurationFor,
  entryFor,
  needsReadyBackend,
} from '../../../../src/operations/webhook/rules/objects.js';
import { wiringKind } from '../../../../src/operations/webhook/rules/types.js';
import {
  certificateSettingsOf,
  checkWiring,
  endpointAddressOf,
  namesOf,
} from '../../../../src/operations/webhook/rules/wiring.js';

const wiringOf = (spec = {}, name = 'my-team-hook') => ({
  ...wiringKind,
  metadata: { name, namespace: 'team' },
  spec: { rules: [], service: { selector: { app: 'x' } }, ...spec },
});

test.each([
  {
    why: "names derive from the wiring's",
    spec: {},
    service: 'my-team-hook-svc',
    webhook: 'my.team.hook.validator',
  },
  {
    why: 'a base name moves the Service too',
    spec: { baseName: 'a--b' },
    service: 'a--b-svc',
    webhook: 'a.b.validator',
  },
  { why: 'a webhook always has three segments', spec: { baseName: 'a' }, webhook: 'a.validator.pawl.dev' },
  {
    why: 'Secrets follow the Service',
    spec: { service: { name: 's' } },
    authoritySecret: 's-ca',
    servingSecret: 's-signed-ca',
  },
])('$why', ({ why: _, spec, ...names }) => {
  expect(namesOf(wiringOf(spec))).toMatchObject(names);
});

test.each([
  { spec: {}, name: 'with.dots', cause: 'cannot name a Service' },
  { spec: { legacyConfiguration: 'my.team.hook.validator' }, cause: "this wiring's own" },
  { spec: { url: 'https://host:port' }, cause: 'spec.url' },
  { spec: { hosted: { address: 'example.com' } }, cause: 'spec.hosted.address' },
  { spec: { certificates: { duration: '90d' } }, cause: 'duration must be a duration' },
  { spec: { certificates: { caDuration: '1h', renewBefore: '59m59s' } }, cause: 'until renewal' },
  { spec: { certificates: { caDuration: '1m' } }, cause: 'trustDelay' },
])('a wiring is refused for good: $cause', ({ spec, name, cause }) => {
  expect(() => checkWiring(wiringOf(spec, name))).toThrow(
    expect.objectContaining({
      errorClass: 'InvalidSpec',
      retryable: false,
      message: expect.stringContaining(cause),
    }),
  );
});

test.each([
  {
    url: 'https://hook.example.com',
    calls: 'https://hook.example.com/validate',
    names: { dnsNames: expect.arrayContaining(['hook.example.com']) },
  },
  {
    url: 'https://[2001:db8::1]:8443/own',
    calls: 'https://[2001:db8::1]:8443/own',
    names: { ips: ['2001:db8::1'] },
  },
])('$url is called, and named in the certificate', ({ url, calls, names }) => {
  expect(entryFor(wiringOf({ url }), undefined).clientConfig).toEqual({ url: calls });
  expect(certificateSettingsOf(wiringOf({ url })).serving).toMatchObject(names);
});

describe('a bridge', () => {
  test.each([
    '',
    'None',
    '127.0.0.1',
    '0.0.0.0',
    '169.254.0.1',
    '::1',
    '0:0::1',
    'FE80::1',
    '::ffff:10.0.0.1',
    '010.0.0.1',
  ])('cannot lead to %j', (address) => expect(endpointAddressOf(address)).toBeUndefined());

  test.each([
    { clusterIP: '10.96.0.7', addressType: 'IPv4' },
    { clusterIP: 'fd00::7', addressType: 'IPv6' },
  ])("leads to the Service's $addressType address by default", ({ clusterIP, addressType }) => {
    expect(bridgeFor(wiringOf({ hosted: {} }), clusterIP, undefined).slice).toMatchObject({
      addressType,
      endpoints: [{ addresses: [clusterIP] }],
      ports: [{ port: 443 }],
    });
  });
});

test.each([
  { why: 'a new webhook waits for its backend', to: {}, waits: true },
  { why: 'so does a new target', from: {}, to: { path: '/other' }, waits: true },
  { why: 'and a change to Fail', from: {}, to: { failurePolicy: 'Fail' }, waits: true },
  {
    why: 'a change to Ignore never waits',
    from: { failurePolicy: 'Fail' },
    to: { path: '/other' },
    waits: false,
  },
  { why: 'nor does any other', from: {}, to: { timeoutSeconds: 1 }, waits: false },
  { why: 'other pods are waited for', from: {}, to: { service: { selector: { app: 'y' } } }, waits: true },
  {
    why: 'so is another target port',
    from: {},
    to: { service: { selector: { app: 'x' }, targetPort: 1 } },
    waits: true,
  },
])('$why', ({ from, to, waits }) => {
  expect(needsReadyBackend(wiringOf(to), from && configurationFor(wiringOf(from), 'b', undefined))).toBe(
    waits,
  );
});
