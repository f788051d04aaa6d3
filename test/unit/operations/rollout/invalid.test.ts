import { expect, test } from 'vitest';
import { survey } from '../../../../src/activities/rollout/survey.js';
import { recordAnnotation } from '../../../../src/operations/kyma/rules/inventory.js';
import { manifestStatus, manifestVerdict } from '../../../../src/operations/kyma/rules/module-status.js';
import { inputsFor } from '../../../../src/operations/rollout/rules/inputs.js';
import { contextOf, kymaOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { admitted, manifestAt, policyOf, recordOf, track } from './fixtures.js';

/** A Manifest that names a version, as its Kyma's run leaves it once that has failed before any write. */
function refused(errorClass, { version = '2.0.0', installed = '1.0.0', editedSince = false } = {}) {
  const manifest = manifestAt(version);
  const record = installed
    ? { uid: track.module, version: installed, applied: 'all' }
    : { uid: track.module };
  manifest.metadata.annotations[recordAnnotation] = JSON.stringify(record);
  manifest.metadata.generation = 2;
  const step = { id: 'module/app:apply', state: 'Retrying', error: 'no objects', errorClass };
  const verdict = manifestVerdict({ action: 'install', branch: 'module/app' }, manifest, [step], false);
  manifest.status = { ...manifest.status, ...manifestStatus(manifest, verdict, new Date()) };
  if (editedSince) manifest.metadata.generation++;
  return manifest;
}

const halted = { status: { state: 'Halted', lastGood: '1.0.0' } };
const goesOn = { status: { state: 'Progressing', lastGood: '1.0.0' } };

test.each([
  {
    why: 'an invalid release halts at once, whatever the budget',
    manifest: refused('InvalidModule'),
    want: { status: { ...halted.status, failed: [{ reason: 'InvalidModule', message: 'no objects' }] } },
  },
  { why: 'so does one that cannot be parsed', manifest: refused('InvalidYaml'), want: halted },
  { why: 'a registry that is down has until the deadline', manifest: refused('RegistryError'), want: goesOn },
  {
    why: 'the refusal of an earlier spec does not count',
    manifest: refused('InvalidModule', { editedSince: true }),
    want: goesOn,
  },
  { why: 'with no cluster to prove it, it is read', flaw: 'no objects', want: halted },
  { why: 'and a valid one passes', want: { status: { state: 'Succeeded', lastGood: '2.0.0' } } },
  {
    why: 'no record begins with it',
    rollouts: [],
    flaw: 'no objects',
    want: { problem: { errorClass: 'InvalidModule' } },
  },
  {
    why: 'nor with one that a cluster was given before there was a policy',
    rollouts: [],
    manifest: refused('InvalidModule', { version: '1.0.0', installed: '' }),
    want: { status: { lastGood: '2.0.0' } },
  },
])('$why', async ({ manifest, flaw, rollouts = [recordOf()], want }) => {
  const templates = ['1.0.0', '2.0.0'].map((version) => templateOf('app', version));
  const { catalog, settings } = contextOf([metaOf('app', { regular: '2.0.0' }), ...templates]);
  const annotations = rollouts.length > 0 ? admitted({ at: new Date().toISOString() }) : {};
  const kyma = kymaOf({}, { name: 'kyma', labels: { tier: 'canary' }, annotations });
  const fleet = {
    read: async () => ({ kymas: [kyma], manifests: manifest ? [manifest] : [] }),
    checkHealth: async (_track, members) => new Map(members.map(({ cluster }) => [cluster, {}])),
    pinOf: async ({ version }) => ({ source: { ref: `sha256:${version}` } }),
    flawOf: async () => flaw,
  };
  const gate = { frozen: false, policies: [policyOf({ maxFailures: 5 })], rollouts };
  expect(await survey({ settings }, inputsFor(track, { gate, catalog }), fleet)).toMatchObject(want);
});
