import type { OperationDefinition } from '../../engine/definition.js';
import { controlPlaneNamespace } from '../kyma/rules/names.js';
import { type WebhookFlags, webhookFlags } from './flags.js';
import { wiringKind } from './rules/types.js';

export const webhook: OperationDefinition<WebhookFlags> = {
  name: 'webhook-wiring',
  kinds: {
    webhook: {
      sweepPeriodMs: (flags) => flags['webhook-wiring-sync-period'],
      location: { kinds: [wiringKind], namespace: controlPlaneNamespace, optional: true },
    },
  },
  flags: webhookFlags,
  enabled: (flags) => flags['enable-webhook-wiring'],
  // Someone who turns it on by name should hear that its CRD is missing.
  requires: (flags) => (flags.given('enable-webhook-wiring') ? [wiringKind] : []),
  load: () => import('./wiring.js'),
};

/** An admission server, with no workflow. */
export const templateValidator: OperationDefinition<WebhookFlags> = {
  name: 'template-validator',
  kinds: {},
  enabled: (flags) => flags['enable-webhooks'],
  load: () => import('./validator.js'),
};
