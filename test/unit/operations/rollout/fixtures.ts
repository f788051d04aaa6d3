import { recordAnnotation } from '../../../../src/operations/kyma/rules/inventory.js';
import { releaseAnnotation } from '../../../../src/operations/kyma/rules/manifest.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { admissionKey } from '../../../../src/operations/rollout/rules/admission.js';
import { rolloutKinds } from '../../../../src/operations/rollout/rules/types.js';
import { manifestOf } from '../kyma/fixtures.js';

export const track = { namespace: 'kcp-system', module: 'app', channel: 'regular' };
export const startedAt = '2030-01-07T11:00:00.000Z';
export const canaryWave = { name: 'canary', selector: { matchLabels: { tier: 'canary' } } };
export const everyone = { name: 'all', percent: 100 };

export const policyOf = (spec = {}, name = 'default', namespace = track.namespace) => ({
  ...rolloutKinds.RolloutPolicy,
  metadata: { name, namespace },
  spec: { waves: [canaryWave, everyone], ...spec },
});

export const statusOf = (more = {}) => ({
  ...{ state: 'Progressing', message: '', startedAt, epoch: 0 },
  ...{ target: '2.0.0', lastGood: '1.0.0', previous: '1.0.0' },
  ...{ rejected: [], waves: [], failed: [], deferred: [], releases: [] },
  ...more,
});

export const recordOf = (status = {}, channel = track.channel, metadata = {}) => ({
  ...rolloutKinds.Rollout,
  metadata: { name: `app.${channel}`, namespace: track.namespace, ...metadata },
  spec: { module: track.module, channel },
  status: statusOf(status),
});

export const admitted = (more = {}) => ({
  [admissionKey(track.module)]: JSON.stringify({
    ...{ channel: track.channel, rollout: startedAt, epoch: 0, wave: 'canary' },
    ...{ version: '2.0.0', from: '1.0.0', at: startedAt },
    ...more,
  }),
});

/** A Manifest whose version has been applied whole. */
export function manifestAt(version, kymaName = 'kyma', state = 'Ready', more = {}) {
  const manifest = manifestOf(track.module, {
    version,
    labels: { [labels.kymaName]: kymaName, ...more },
    annotations: {
      [releaseAnnotation]: 'written-by-pawl',
      [recordAnnotation]: JSON.stringify({ uid: track.module, version, applied: 'all' }),
    },
  });
  return { ...manifest, status: { ...manifest.status, state } };
}
