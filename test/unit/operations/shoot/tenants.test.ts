import { describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { dueChores, versionUpdateOf } from '../../../../src/operations/shoot/rules/chores.js';
import { shootOfSigner } from '../../../../src/operations/shoot/rules/control-plane/kubeconfig-request.js';
import {
  resourcesIn,
  viewerRoleOf,
} from '../../../../src/operations/shoot/rules/control-plane/viewer-role.js';
import { objectsInUse } from '../../../../src/operations/shoot/rules/in-use.js';
import { claimRefusal, holdsClaim } from '../../../../src/operations/shoot/rules/kyma-claim.js';
import { accessSecretOf } from '../../../../src/operations/shoot/rules/kyma-access.js';
import { roleObjectsOf } from '../../../../src/operations/shoot/rules/project-roles.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { specProblem } from '../../../../src/operations/shoot/rules/validation.js';
import { now, profile, seedOf, shootOf } from './fixtures.js';

describe("a Shoot's claim to a Kyma", () => {
  const labelled = (name: string, more = {}) =>
    shootOf({ metadata: { labels: { 'operator.kyma-project.io/kyma-name': name, ...more } } });
  const id = { 'kyma-project.io/runtime-id': 'r-1' };
  const [named, reserved] = [
    { 'pawl.dev/runs-on': 'garden-bar/foo' },
    { 'skr-domain': 'foo.bar.example.com' },
  ];

  test.each([
    { why: 'the Kyma names it', annotations: named },
    { why: 'the Kyma has its reserved domain', annotations: reserved },
    { why: 'they share a runtime ID', annotations: named, labels: id, asks: id },
    { why: 'a label alone', says: 'does not name' },
    {
      why: 'a domain that anyone could give',
      annotations: { 'skr-domain': 'own.example' },
      says: 'does not name',
    },
    {
      why: 'a namesake of another project',
      annotations: { ...reserved, 'pawl.dev/runs-on': 'other/foo' },
      says: 'does not name',
    },
    { why: "another's runtime ID", annotations: named, asks: id, says: 'does not have the label' },
  ])('$why', ({ annotations, labels, asks, says }) => {
    const kyma = { metadata: { name: 'shop', annotations, labels } };
    expect(claimRefusal(labelled('shop', asks), kyma, ['foo.bar.example.com'])).toEqual(
      says && expect.stringContaining(says),
    );
  });

  test('a stored one stands, but does not pass to another Kyma under the same runtime ID', () => {
    const written = [accessSecretOf(labelled('shop', id))];
    expect([labelled('shop', id), labelled('bank', id)].map((shoot) => holdsClaim(shoot, written))).toEqual([
      true,
      false,
    ]);
  });

  test('a refused one is no chore, which would never end', () => {
    const status = { lastOperation: { type: 'Reconcile' }, advertisedAddresses: [{}] };
    const inputs = { shoot: { ...labelled('shop'), status }, accessSecrets: [] };
    expect([undefined, 'no'].map((claimRefusal) => dueChores({ ...inputs, claimRefusal }, now))).toEqual([
      ['kymaAccess'],
      [],
    ]);
  });
});

describe("a Project's roles", () => {
  const bindingsOf = (spec: object, hasNamespace = true) =>
    roleObjectsOf({ metadata: { name: 'bar' }, spec }, hasNamespace)
      .filter(({ subjects }) => subjects)
      .map(({ metadata }) => metadata.name.split(/[:-]/).at(-1));
  const member = (role: string, more = {}) => ({ members: [{ kind: 'User', name: 'a', role, ...more }] });

  test.each([
    { spec: member('viewer'), want: ['viewer', 'member', 'requester'] },
    { spec: member('uam', { roles: ['admin'] }), want: ['admin', 'member', 'uam', 'requester'] },
    { spec: member('owner'), want: ['admin', 'serviceaccountmanager', 'member', 'uam', 'requester'] },
    { spec: member('extension:stored'), want: [] },
    { spec: member('admin', { kind: 'ServiceAccount', name: 'Not a name' }), want: [] },
  ])('$spec.members', ({ spec, want }) => {
    expect(bindingsOf(spec)).toEqual(want);
  });

  test('reach no namespace that does not name the Project', () => {
    const objects = roleObjectsOf(
      { metadata: { name: 'bar' }, spec: { ...member('owner'), namespace: 'kcp-system' } },
      false,
    );
    expect(JSON.stringify(objects)).not.toContain('kcp-system');
  });
});

test("a viewer's role has no Secrets, no encrypted resources, and no subresource but logs", () => {
  const served = [
    ...['pods', 'secrets', 'configmaps'].map((plural) => ({ group: '', plural })),
    ...['widgets', 'vaults'].map((plural) => ({ group: 'example.com', plural })),
  ];
  const role = viewerRoleOf(served, ['configmaps', 'vaults.example.com']);
  expect(role.rules.map(({ resources }) => resources)).toEqual([['pods', 'pods/log'], ['widgets']]);
  const widened = { ...role, rules: [...role.rules, { apiGroups: [''], resources: ['*', 'pods/exec'] }] };
  expect(viewerRoleOf(resourcesIn(widened), [])).toEqual(role);
});

test('a shoot may be named viewer', () => {
  expect(['a.viewer', 'a.viewer.viewer'].map((name) => shootOfSigner(`shoots.pawl.dev/${name}`))).toEqual([
    { namespace: 'a', name: 'viewer' },
    { namespace: 'a', name: 'viewer', viewer: true },
  ]);
});

test('in use is what a Shoot depends on, directly or not, and nothing else', () => {
  const binding = (name: string) => ({
    ...idOf(gardenKinds.CredentialsBinding, name, 'garden-bar'),
    credentialsRef: { kind: 'Secret', name: `${name}-account`, namespace: 'shared' },
  });
  const domain = (name: string) => ({
    ...kinds.Secret,
    metadata: { name, namespace: 'garden', annotations: { 'dns.gardener.cloud/domain': name } },
  });
  const spec = {
    ...{ cloudProfileName: 'cloud', credentialsBindingName: 'bound', seedName: 'two' },
    dns: { domain: 'foo.bar.used.example', providers: [{ secretName: 'dns' }] },
    resources: [
      { resourceRef: { kind: 'Secret', name: 'extra' } },
      { resourceRef: { kind: 'ConfigMap', name: 'map' } },
    ],
  };
  const used = objectsInUse({
    shoots: [shootOf({ spec, status: { seedName: 'one' } })],
    seeds: [
      seedOf({ backup: { providerConfig: { bucket: 'b' }, credentialsRef: { name: 'store' } } }),
      seedOf({ dns: { internal: { credentialsRef: { name: 'idle' } } } }, { name: 'three' }),
    ],
    projects: ['bar', 'idle'].map((name) => idOf(gardenKinds.Project, name)),
    bindings: ['bound', 'idle'].map(binding),
    domainSecrets: ['used.example', 'idle.example'].map(domain),
  });
  expect([...used.values()].map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort()).toEqual([
    ...['CloudProfile cloud', 'CredentialsBinding bound', 'Project bar'],
    ...[
      'Secret bound-account',
      'Secret dns',
      'Secret extra',
      'Secret pawl-backup-key',
      'Secret store',
      'Secret used.example',
      'Seed one',
      'Seed two',
    ],
  ]);
});

test('a version that was deployed in hibernation does not count as run', () => {
  const at = (version: string, lastRun?: string) =>
    shootOf({
      annotations: {
        'pawl.dev/kubernetes-version': '1.33.9',
        'pawl.dev/kubernetes-version-last-run': lastRun,
      },
      spec: { kubernetes: { version }, networking: { services: '10.0.0.0/16' } },
    });
  expect(versionUpdateOf(at('1.33.9'), profile, now)).toBe('1.34.10');
  expect(versionUpdateOf(at('1.33.9', '1.32.5'), profile, now)).toBeUndefined();
  expect(specProblem(at('1.34.10', '1.32.5'), profile, now)).toContain('cannot skip a minor version');
});
