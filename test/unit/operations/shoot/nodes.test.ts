import { execFileSync } from 'node:child_process';
import { webcrypto } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { describe, expect, test } from 'vitest';
import { describeRequest } from '../../../../src/lib/pki/index.js';
import { isUndecided, judge } from '../../../../src/operations/shoot/rules/nodes/approval.js';
import { dnsAddressBeside } from '../../../../src/operations/shoot/rules/nodes/coredns.js';
import { joinedNodeFault } from '../../../../src/operations/shoot/rules/nodes/health.js';
import { joinScript } from '../../../../src/operations/shoot/rules/nodes/join-script.js';
import { kubernetesEndpoints } from '../../../../src/operations/shoot/rules/nodes/kubernetes-service.js';

const machine = { node: 'one', address: '192.0.2.1', tokenId: 'abcdef', key: '', trust: 'now' };
const other = { ...machine, node: 'two', address: '192.0.2.2', tokenId: 'ghijkl' };

describe("a kubelet's certificate request", async () => {
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  async function read({ name = 'O=system:nodes, CN=system:node:one', names = [], extensions = [] } = {}) {
    const alternative = names.map((each) => ({ type: each.split(' ')[0], value: each.split(' ')[1] }));
    const all = [
      ...(names.length ? [new x509.SubjectAlternativeNameExtension(alternative)] : []),
      ...extensions,
    ];
    const request = { name, keys, signingAlgorithm, extensions: all };
    return describeRequest(
      (await x509.Pkcs10CertificateRequestGenerator.create(request, webcrypto)).toString('pem'),
    );
  }
  const { keyDigest } = await read();

  const token = { username: 'system:bootstrap:abcdef', groups: ['system:bootstrappers:pawl'] };
  const node = { username: 'system:node:one', groups: ['system:nodes'] };
  const client = {
    signerName: 'kubernetes.io/kube-apiserver-client-kubelet',
    usages: ['digital signature', 'client auth'],
  };
  const serving = {
    signerName: 'kubernetes.io/kubelet-serving',
    usages: ['digital signature', 'server auth'],
  };
  const names = ['dns one', 'ip 192.0.2.1'];
  const [joining, renewing, toServe] = [
    { ...token, ...client },
    { ...node, ...client },
    { ...node, ...serving },
  ];
  const authority = new x509.BasicConstraintsExtension(true);

  test.each([
    ['of a joining machine', joining, {}, '', 'Approved'],
    ['that repeats the key which used the token', joining, {}, keyDigest, 'Approved'],
    ['for a renewal', renewing, {}, 'used', 'Approved'],
    ['for serving under the recorded names', toServe, { names }, 'used', 'Approved'],
    ['with a token that another key has used', joining, {}, 'used', /has been used/],
    [
      'with a token that a later one replaced',
      { ...joining, username: 'system:bootstrap:zzzzzz' },
      {},
      '',
      /latest/,
    ],
    ["with another machine's token", { ...joining, username: 'system:bootstrap:ghijkl' }, {}, '', /subject/],
    ['with a token, for serving', { ...token, ...serving }, { names }, '', /only a client/],
    ["for another node's name", renewing, { name: 'O=system:nodes, CN=system:node:two' }, '', /subject/],
    ['for a second group', joining, { name: 'O=system:nodes, O=admins, CN=system:node:one' }, '', /subject/],
    ['for a second usage', { ...joining, usages: [...client.usages, 'server auth'] }, {}, '', /usages/],
    ['for a client with names', joining, { names }, '', /must be empty/],
    ['for a second address', toServe, { names: [...names, 'ip 192.0.2.2'] }, '', /alternative names/],
    ['for another host name', toServe, { names: ['dns two', 'ip 192.0.2.1'] }, '', /alternative names/],
    ['for a CA', joining, { extensions: [authority] }, '', /other extensions/],
  ])('%s', async (_, spec, asked, key, expected) => {
    const { type, message } = judge({ spec }, await read(asked), [other, { ...machine, key }]);
    expect(type === 'Denied' ? message : type).toMatch(expected);
  });

  test.each([
    ['a node that did not join this way', { ...renewing, username: 'system:node:three' }],
    ["somebody else's token", { ...joining, groups: ['system:bootstrappers'] }],
    ["a user with a node's name", { ...renewing, groups: [] }],
  ])('of %s is left to others', async (_, spec) =>
    expect(judge({ spec }, await read(), [machine])).toBeUndefined(),
  );

  test('that cannot be read is denied', () =>
    expect(judge({ spec: joining }, describeRequest('text'), [machine])).toMatchObject({ type: 'Denied' }));

  test.each([
    [true, { spec: client }],
    [false, { spec: client, status: { conditions: [{ type: 'Denied' }] } }],
    [false, { spec: { signerName: 'kubernetes.io/kube-apiserver-client' } }],
  ])('is to be judged: %s for %j', (expected, request) => expect(isUndecided(request)).toBe(expected));
});

test.each([
  ['100.64.0.1', '100.64.0.10'],
  ['10.0.0.129', '10.0.0.138'],
  ['fd00::1', 'fd00:0:0:0:0:0:0:a'],
])('DNS beside %s is at %s', (first, dns) => expect(dnsAddressBeside(first)).toBe(dns));

test('the kubernetes Service leads to the addresses that a pod could use', () => {
  const { endpoints } = kubernetesEndpoints(
    'IPv4',
    ['192.0.2.9', '2001:db8::1', '127.0.0.2', '192.0.2.1'],
    443,
  );
  expect(endpoints.flatMap(({ addresses }) => addresses)).toEqual(['192.0.2.1', '192.0.2.9']);
});

test.each([
  ['True', 'v1.31.0', undefined, 'old', undefined],
  ['Unknown', 'v1.34.3', undefined, 'now', 'NodeUnhealthy'],
  ['True', 'v1.30.9', undefined, 'now', 'KubeletVersionMismatch'],
  ['True', 'v1.35.0', undefined, 'now', 'KubeletVersionMismatch'],
  ['True', 'v1.34.3', 'Prepared', 'old', 'NodeMustJoinAgain'],
  ['True', 'v1.34.3', 'Prepared', 'now', undefined],
])(
  'a joined node that is Ready=%s on %s, in phase %s with %s CAs: %s',
  (status, kubeletVersion, phase, trust, reason) => {
    const node = {
      metadata: { name: 'one' },
      status: { conditions: [{ type: 'Ready', status }], nodeInfo: { kubeletVersion } },
    };
    const machines = [other, { ...machine, key: 'used', trust }];
    expect(joinedNodeFault({ version: '1.34.3', rotation: { phase } }, [node], machines, 'now')?.reason).toBe(
      reason,
    );
  },
);

test("the script writes a shoot's text as text, and only the kubelet's known settings", () => {
  const text = `a'b "$(echo c)" \`echo d\` %s \\n\nEOF`;
  const kubelet = { maxPods: 7, staticPodURL: text };
  const script = joinScript(
    { server: text, caBundle: '', kubeletCaBundle: text, kubelet },
    machine,
    'a.b',
    new Date(),
  );
  const written = (name: string) => {
    const writes = script.split('(umask 077; ').find((part) => part.includes(` > ${name})`));
    return execFileSync('sh', ['-c', writes.slice(0, writes.indexOf(` > ${name})`))], { encoding: 'utf8' });
  };
  expect(written('ca.crt')).toBe(`${text}\n`);
  expect(JSON.parse(written('bootstrap.kubeconfig')).clusters[0].cluster.server).toBe(text);
  expect(JSON.parse(written('config.yaml'))).toMatchObject({ maxPods: 7 });
  expect(written('config.yaml')).not.toContain('staticPodURL');
});
