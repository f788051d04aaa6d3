import { parseAddress } from '../../lib/address.js';
import type { CommonFlags } from '../../engine/flags/index.js';
import { between, bool, duration, int, list, table, text, type FlagsOf } from '../../lib/flags.js';

export const webhookFlags = table(
  'Webhooks',
  {
    'enable-webhook-wiring': bool(
      true,
      'Act on WebhookWirings, once their CRD is served and Pawl may list them',
    ),
    'webhook-wiring-sync-period': duration('1m', 'Period of the sweep over WebhookWirings'),
    'enable-webhooks': bool(
      false,
      'Serve the ModuleTemplate validator, and wire it unless a certificate is mounted',
    ),
    'webhook-bind-address': text(':9443', 'Where the validator listens'),
    'webhook-cert-dir': text(
      '/tmp/k8s-webhook-server/serving-certs',
      'A tls.crt here at start means that the installation wires the validator itself',
    ),
    'webhook-namespace': text('kcp-system', "The namespace of Pawl's pods, and so of the validator's wiring"),
    'webhook-pod-selector': list(
      'app.kubernetes.io/name=pawl',
      'key=value labels of the pods that run a starter',
    ),
    'webhook-owner': text(
      '',
      "A ValidatingWebhookConfiguration that owns the validator's, which then exists only while that one does",
    ),
    'webhook-service-port': int(443, "Port of the validator's Service"),
    'webhook-url': text('', 'The https://host:port that the API server dials, in place of a Service'),
  },
  [
    (flags) =>
      !parseAddress(flags['webhook-bind-address'])?.port && '--webhook-bind-address must be [host]:port',
    between('webhook-service-port', 1, 65535),
    ({ 'webhook-pod-selector': labels }) =>
      (labels.length === 0 || !labels.every((label) => /^[-\w./]+=[-\w.]+$/.test(label))) &&
      '--webhook-pod-selector must be key=value[,key=value]',
    ({ 'webhook-url': url }) =>
      url !== '' && !/^https:\/\/[^\s/?#@]+\/?$/.test(url) && '--webhook-url must be https://host[:port]',
    (flags) =>
      flags['webhook-owner'] !== '' &&
      !(flags['enable-webhooks'] && flags['enable-webhook-wiring']) &&
      '--webhook-owner needs --enable-webhooks and --enable-webhook-wiring',
  ],
);

export type WebhookFlags = CommonFlags & FlagsOf<typeof webhookFlags>;
