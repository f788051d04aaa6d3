import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { define } from '../../../src/cli/rights.js';
import { describeRights, grantsToRun, rightsOf, rulesFile } from '../../../src/cli/rights/needed.js';
import { parseManifests, parseYaml } from '../../../src/lib/kube/yaml.js';
import { parseFlags } from '../../../src/process/flags/index.js';

async function printed(line) {
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  onTestFinished(() => log.mockRestore());
  const command = new Command('rights').exitOverride().configureOutput({ writeErr: () => {} });
  define(command);
  await command.parseAsync(line.split(' '), { from: 'user' });
  return parseManifests(log.mock.lastCall[0]);
}

test.each([
  ['', /create.* certificates.cert-manager.io in istio-system/, /gardener|crossplane/],
  ['--cert-management=builtin', /secrets in istio-system/, /certificates/],
  ['--istio-namespace=mesh', /certificates.cert-manager.io in mesh/, /certificates\S* in istio-system/],
  ['--enable-kcp-watcher=false', /kymas/, /istio|watchers/],
  ['--listener-address=a:1', /watchers/, /networking.istio.io/],
  ['--leader-elect', /leases.coordination.k8s.io in elsewhere/, /leases\S* in kcp-system/],
  ['--leader-elect=false', /kymas/, /leases/],
  ['--is-kyma-managed=false', /kymas.operator.kyma-project.io cluster-wide/, /kymas\S* in kcp-system/],
  ['--is-kyma-managed=false', /watch secrets cluster-wide/, /(configmaps|leases\S*) cluster-wide/],
  ['--is-kyma-managed=false', /rollouts.pawl.dev cluster-wide/, /create\S* secrets cluster-wide/],
  ['--enable-packages --package-namespace=x', /deployments.apps in x/, /crossplane-system/],
  ['--enable-webhook-wiring=false', /rolloutpolicies/, /webhookwirings/],
  ['--enable-webhook-wiring=false', /^get\/list\/watch secrets in kcp-system/m, / services /],
  ['--enable-webhook-wiring=false', /kymas\S*\/finalizers/, / (?!kymas)\S*\/finalizers/],
  ['--webhook-namespace=kcp-system', /create\S* secrets in kcp-system/, /manifests\S*\/finalizers/],
])('the flags %j need %s and not %s', async (line, wanted, unwanted) => {
  const flags = parseFlags(line.split(' ').filter(Boolean));
  const needed = await grantsToRun({ flags, leaseNamespace: 'elsewhere' });
  const text = describeRights(needed.flatMap(rightsOf)).join('\n');
  expect(text).toMatch(wanted);
  expect(text).not.toMatch(unwanted);
});

test('some flag turns on each entry of the table', async () => {
  const all = '--service-account=a/b -- --enable-shoots --enable-packages';
  const objects = [
    ...(await printed(all)),
    ...(await printed(`${all} --cert-management=cert.gardener.cloud/v1alpha1`)),
  ];
  const [table] = parseYaml(readFileSync(rulesFile, 'utf8'));
  expect(new Set(objects.map(({ metadata }) => metadata.name))).toEqual(
    new Set(Object.keys(table).map((role) => `pawl:a:b:${role}`)),
  );
});

test("the Lease is in the account's namespace, and a wiring's role in each that is named", async () => {
  const objects = await printed('--service-account=ops/b --wiring-namespace=x --wiring-namespace=y');
  const namespacesWith = (resource) =>
    objects
      .filter(({ rules }) => rules?.some(({ resources }) => resources.includes(resource)))
      .map(({ metadata }) => metadata.namespace);
  expect(namespacesWith('leases')).toEqual(['ops']);
  expect(namespacesWith('services')).toEqual(['kcp-system', 'x', 'y']);
});

test('--read-only only reads, whatever the flags turn on', async () => {
  const objects = await printed('--service-account=a/b --read-only -- --enable-packages');
  const rules = objects.flatMap(({ rules = [] }) => rules);
  expect(new Set(rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(['get', 'list', 'watch']));
  expect(rules.flatMap(({ resources }) => resources)).not.toContain('*');
});

test("--seed prints the seed's role alone", async () => {
  expect(await printed('--service-account=a/b --seed')).toMatchObject([
    { kind: 'ClusterRole', metadata: { name: 'pawl:a:b:seed' } },
    { kind: 'ClusterRoleBinding', subjects: [{ kind: 'ServiceAccount', namespace: 'a', name: 'b' }] },
  ]);
});

test.each([
  ['--seed', /required option '--service-account/],
  ['--service-account=b', /must be <namespace>\/<name>/],
  ['--service-account=a/b --seed --read-only', /cannot be used with/],
  ['--service-account=a/b --read-only --wiring-namespace=x', /cannot be used with/],
  ['--service-account=a/b --wiring-namespace=x -- --enable-webhook-wiring=false', /needs --enable-webhook/],
  ['--service-account=a/b -- --nope', /not defined: -nope/],
  ['--service-account=a/b -- --cert-management=typo', /must be one of/],
  ['--service-account=a/b -- --enable-packages --package-namespace=', /"" is not the name of a namespace/],
])('%s is refused', (line, message) => expect(printed(line)).rejects.toThrow(message));

test('the image has the table', () => {
  expect(readFileSync('.dockerignore', 'utf8')).toContain(`!${rulesFile}\n`);
  expect(readFileSync('Dockerfile', 'utf8')).toContain(`COPY ${rulesFile} ${rulesFile}\n`);
});
