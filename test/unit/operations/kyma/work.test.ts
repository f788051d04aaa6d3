import { expect, test } from 'vitest';
import { recordAnnotation } from '../../../../src/operations/kyma/rules/inventory.js';
import { withWork } from '../../../../src/operations/kyma/rules/work.js';
import { manifestOf } from './fixtures.js';

const manifestWith = (record) =>
  manifestOf('dns', {
    annotations: {
      'sync-oci-ref': 'sha256:1.0.0',
      [recordAnnotation]: JSON.stringify({ uid: 'dns', ...record }),
    },
  });

test('a module on its way out finishes a prune that was interrupted', () => {
  const work = (record) =>
    withWork({ plan: { action: 'remove' }, manifest: manifestWith(record) }, { resources: 'releasing' });
  expect(work({ upgrading: true }).prune).toBe(true);
  expect(work({}).prune).toBeUndefined();
});

test('a release that missed its maintenance window waits for the next, while the running one is repaired', () => {
  const plan = { action: 'install', entry: { maintenance: true } };
  const work = (layer) => withWork({ plan, manifest: manifestWith({ layer }) }, { difference: 'differs' });
  expect(work('sha256:0.9.0').apply).toBeUndefined();
  expect(work('sha256:1.0.0').apply).toBe('differs');
});
