import { expect, test } from 'vitest';
import { dialledAddress, formatAddress, schemeOf } from '../../../../src/operations/watcher/rules/gateway.js';
import { gatewayWith } from './fixtures.js';

const server = (hosts, number = 443) => ({ hosts, port: { number } });

test.each([
  { why: "the Gateway's host and port", source: gatewayWith(server(['a.test'])), want: 'a.test:443' },
  { why: 'the port can be replaced', source: gatewayWith(server(['a.test'])), port: '9', want: 'a.test:9' },
  { why: 'IPv6 gets brackets', source: gatewayWith(server(['fd00::1'])), want: '[fd00::1]:443' },
  { why: 'a given address', source: '[::1]:8082', want: '[::1]:8082' },
])('runtimes dial: $why', ({ source, port = '', want }) => {
  expect(formatAddress(dialledAddress(source, port))).toBe(want);
});

test.each([
  { why: 'no server', source: gatewayWith() },
  { why: 'two servers', source: gatewayWith(server(['a']), server(['b'])) },
  { why: 'two hosts', source: gatewayWith(server(['a', 'b'])) },
  { why: 'a blank host', source: gatewayWith(server([' '])) },
  { why: 'no port', source: gatewayWith({ hosts: ['a'] }), message: 'needs a port' },
  { why: 'port 0', source: 'a:0', message: '--listener-address' },
  { why: 'a port by name', source: 'a:1', port: 'https', message: '--listener-port-overwrite' },
  { why: 'a port too high', source: 'a:1', port: '65536', message: '--listener-port-overwrite' },
])('$why is refused', ({ source, port = '', message = 'exactly one server and one host' }) => {
  expect(() => dialledAddress(source, port)).toThrow(message);
});

test('only a Gateway that serves with the root Secret is a legacy one', () => {
  const serving = (credentialName) => gatewayWith({ tls: { credentialName } });
  const gateways = [serving('klm-watcher'), serving('klm-istio-gateway'), undefined];
  expect(gateways.map(schemeOf)).toEqual(['legacy', 'bundle', 'bundle']);
});
