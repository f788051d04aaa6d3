import { hasOwnAnnotations } from '../../engine/annotations.js';
import type { OperationDefinition } from '../../engine/definition.js';
import { kinds } from '../../lib/kube/objects.js';
import { type KymaFlags, watcherIsOn } from '../kyma/flags.js';
import { controlPlaneNamespace, kymaKinds } from '../kyma/rules/names.js';
import { watcherFlags } from './flags.js';
import { authorityRef } from './rules/names.js';

export const watcher: OperationDefinition<KymaFlags> = {
  name: 'watcher',
  kinds: {
    watcher: {
      sweepPeriodMs: (flags) => flags['watcher-requeue-success-interval'],
      location: { kinds: [kymaKinds.Watcher], namespace: controlPlaneNamespace, optional: 'unless-swept' },
    },
    ca: {
      sweepPeriodMs: (flags) => flags['istio-gateway-secret-requeue-success-interval'],
      location: {
        kinds: [kinds.Secret],
        list: { namespace: authorityRef.namespace, name: authorityRef.name, metadataOnly: true },
        optional: 'unless-swept',
        includes: hasOwnAnnotations,
      },
    },
  },
  flags: watcherFlags,
  inEveryShard: true,
  enabled: watcherIsOn,
  requires: () => [kymaKinds.Kyma, kymaKinds.Watcher],
  load: () => import('./wiring.js'),
};
