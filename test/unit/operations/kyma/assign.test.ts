import { expect, test } from 'vitest';
import { assignModules } from '../../../../src/operations/kyma/rules/assign.js';
import { recordAnnotation } from '../../../../src/operations/kyma/rules/inventory.js';
import { releaseAnnotation } from '../../../../src/operations/kyma/rules/manifest.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { contextOf, kymaOf, legacyTemplateOf, manifestOf, metaOf, now, templateOf } from './fixtures.js';

const offered = (version) => [metaOf('dns', { regular: version }), templateOf('dns', version)];
const mandatoryMeta = (metadata = {}) =>
  metaOf('dns', undefined, { mandatory: { version: '1.0.0' } }, metadata);
const deleting = { deletionTimestamp: now.toISOString() };
const listed = { modules: [{ name: 'dns', state: 'Ready', channel: 'regular', version: '1.0.0' }] };
const recorded = (record, more = { [releaseAnnotation]: 'a digest' }) => ({
  annotations: { [recordAnnotation]: JSON.stringify({ uid: 'dns', ...record }), ...more },
});
const mandatory = manifestOf('dns', { labels: { [labels.mandatory]: 'true' } });
const dns = [{ name: 'dns' }];

const cases = [
  {
    why: 'a new module is written',
    modules: dns,
    catalog: offered('1.0.0'),
    want: { action: 'install', write: { create: true } },
  },
  {
    why: 'a current one is not written again',
    modules: dns,
    catalog: offered('1.0.0'),
    manifest: manifestOf('dns'),
    want: { action: 'install' },
    without: 'write',
  },
  {
    why: 'an upgrade keeps the name that the Manifest has',
    modules: dns,
    catalog: offered('2.0.0'),
    manifest: manifestOf('dns'),
    want: { write: { manifest: 'kyma-dns', version: '2.0.0' } },
  },
  {
    why: 'a module that left the catalog keeps running',
    modules: dns,
    catalog: [],
    manifest: manifestOf('dns'),
    want: { action: 'install', problem: { state: 'Warning' } },
  },
  {
    why: 'a version that never got a write can be taken back',
    modules: dns,
    catalog: offered('1.0.0'),
    manifest: manifestOf('dns', { version: '2.0.0', ...recorded({ version: '1.0.0' }) }),
    want: { write: { version: '1.0.0' } },
  },
  {
    why: 'a record from before Lifecycle Manager last wrote the spec allows no downgrade',
    modules: dns,
    catalog: offered('1.0.0'),
    manifest: manifestOf('dns', { version: '2.0.0', ...recorded({ version: '1.0.0' }, {}) }),
    want: { problem: { errorClass: 'DowngradeRefused' } },
    without: 'write',
  },
  {
    why: 'a channel label from 2024 does not get a mandatory Manifest written again',
    catalog: [legacyTemplateOf('dns', '1.0.0', { mandatory: true })],
    manifest: manifestOf('dns', { labels: { [labels.mandatory]: 'true', [labels.channel]: 'regular' } }),
    want: { action: 'install' },
    without: 'write',
  },
  {
    why: 'a module dropped from the spec is removed',
    status: listed,
    catalog: [],
    manifest: manifestOf('dns'),
    want: { action: 'remove', delete: true },
    without: 'problem',
  },
  {
    why: 'it still upgrades, and is not made again',
    status: listed,
    catalog: offered('2.0.0'),
    manifest: manifestOf('dns', deleting),
    want: { action: 'remove', write: { create: false } },
  },
  {
    why: 'one that a run wrote and never listed is removed too',
    catalog: [],
    manifest: manifestOf('dns', recorded({})),
    want: { action: 'remove' },
  },
  {
    why: 'a stranger is an orphan, and is not deleted',
    catalog: [],
    manifest: manifestOf('dns'),
    want: { action: 'orphan' },
    without: 'delete',
  },
  {
    why: 'a young stranger runs',
    catalog: [],
    manifest: manifestOf('dns', { creationTimestamp: now.toISOString() }),
    want: { action: 'install' },
  },
  {
    why: 'the skip label stops all but the deletion itself',
    status: listed,
    catalog: [],
    manifest: manifestOf('dns', { labels: { [labels.skip]: 'true' } }),
    want: { action: 'leave', delete: true },
  },
  {
    why: 'an unmanaged module is let go',
    modules: [{ name: 'dns', managed: false }],
    catalog: [],
    manifest: manifestOf('dns'),
    want: { action: 'unmanage' },
  },
  {
    why: 'a mandatory module has no entry',
    catalog: [mandatoryMeta(), templateOf('dns', '1.0.0')],
    want: { action: 'install', write: { version: '1.0.0' } },
    without: 'entry',
  },
  {
    why: 'it goes when its release meta is deleted',
    catalog: [mandatoryMeta(deleting)],
    manifest: mandatory,
    want: { action: 'remove' },
  },
  {
    why: 'it stays if its release meta is merely missing',
    catalog: [],
    manifest: mandatory,
    want: { action: 'install' },
  },
  {
    why: "it stays when an older version's template is deleted",
    catalog: [
      legacyTemplateOf('dns', '0.9.0', { mandatory: true }, deleting),
      legacyTemplateOf('dns', '1.0.0', { mandatory: true }),
    ],
    manifest: mandatory,
    want: { action: 'install' },
    without: 'write',
  },
];

test.each(cases)('$why', ({ modules, status, catalog, manifest, want, without = 'nothing' }) => {
  const kyma = kymaOf({ modules }, {}, status);
  const plans = assignModules(kyma.spec, manifest ? [manifest] : [], contextOf(catalog, kyma)).map(
    ({ plan }) => plan,
  );
  expect(plans).toMatchObject([want]);
  expect(plans[0][without]).toBeUndefined();
});
