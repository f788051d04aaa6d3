import { statSync } from 'node:fs';
import { parseAddress } from '../../lib/address.js';
import {
  between,
  bindAddress,
  bool,
  boolSameAs,
  duration,
  int,
  list,
  positive,
  table,
  text,
} from '../../lib/flags.js';

export const certManagements = ['cert-manager.io/v1', 'cert.gardener.cloud/v1alpha1', 'builtin'] as const;

export function serviceAt(text: string): { name: string; namespace: string; port: number } | undefined {
  const [, name, namespace, port] = /^([a-z\d-]+)\.([a-z\d-]+):(\d{1,5})$/.exec(text) ?? [];
  return name && namespace ? { name, namespace, port: Number(port) } : undefined;
}

export const watcherFlags = table(
  'Watcher',
  {
    'enable-kcp-watcher': boolSameAs('in-kcp-mode', 'Put the watcher on runtimes and listen for its events'),
    'kyma-skr-listener-bind-address': text(':8082', 'Where the listener takes events about Kymas'),
    'manifest-skr-listener-bind-address': text(':8083', 'The listener for Manifests, opened only if given'),
    'listener-address': text('', "The host:port that runtimes dial, in place of the Istio Gateway's"),
    'listener-service': text(
      '',
      "With --shard, the Service of its listener, as name.namespace:port. Otherwise the Watcher's, with -<shard> added",
    ),
    'listener-mtls': bool(false, 'The listener ends mutual TLS itself, for installations with no mesh'),
    'listener-port-overwrite': text('', "Replaces the Gateway's port"),
    'enable-domain-name-pinning': bool(true, "A v1 event's certificate must name its Kyma's domain"),
    'istio-namespace': text('istio-system', 'Where Certificates and their Secrets are'),
    'istio-gateway-name': text('klm-watcher', 'The Gateway that gives the address for runtimes to dial'),
    'istio-gateway-namespace': text('kcp-system', "The Gateway's namespace"),
    'additional-dns-names': list('', "More names for every runtime's certificate"),
    'cert-management': text('cert-manager.io/v1', `Who issues certificates: ${certManagements.join(', ')}`),
    'self-signed-cert-duration': duration('1440h', "Lifetime of a runtime's certificate"),
    'self-signed-cert-renew-before': duration('720h', 'How long before its expiry it is renewed'),
    'self-signed-cert-renew-buffer': duration('24h', 'How late a renewal may be before a metric says so'),
    'self-signed-cert-key-size': int(4096, 'RSA bits; only 4096 is allowed'),
    'self-signed-cert-issuer-name': text('klm-watcher-selfsigned', 'The Issuer that Certificates name'),
    'self-signed-cert-issuer-namespace': text('istio-system', "The Issuer's namespace, for Gardener only"),
    'builtin-ca-duration': duration('2160h', "Lifetime of the built-in issuer's CA"),
    'builtin-ca-renew-before': duration('1464h', 'How long before its expiry that CA is replaced'),
    'ca-cert-name': text('klm-watcher-serving', "The CA's Certificate, for the legacy rotation scheme"),
    'ca-cert-cache-ttl': duration('1h', "How long that Certificate's status is cached"),
    'istio-gateway-server-cert-switch-grace-period': duration(
      '96h',
      'Least time from bundling a CA to serving it; when gated, only if given',
    ),
    'enable-gated-ca-rotation': bool(
      true,
      'Serve a new CA once every runtime holds it; if false, after that time',
    ),
    'ca-rotation-reissues-per-minute': int(60, 'The pace at which a gated rotation reissues certificates'),
    'ca-rotation-force-before-expiry': duration('72h', 'How near expiry a gated rotation switches anyway'),
    'istio-gateway-server-cert-expiry-window': duration('336h', 'Threshold of the close-to-expiry metric'),
    'istio-gateway-cert-switch-before-expiration-time': duration('0', 'Accepted, with no effect'),
    'skr-watcher-image-registry': text(
      'europe-docker.pkg.dev/kyma-project/prod',
      "The watcher image's prefix",
    ),
    'skr-watcher-image-name': text('runtime-watcher', "The watcher image's name"),
    'skr-watcher-image-tag': text('', "The watcher image's tag, required while the watcher is on"),
    'watcher-dev-registry': bool(false, "Take the watcher's image from Kyma's development registry"),
    'skr-watcher-path': text(
      '',
      "Directory with a resources.yaml that replaces the watcher's built-in objects",
    ),
    'skr-watcher-contract': text(
      '',
      "The watcher's protocol, v1 or v2, in place of its objects' KCP_CONTRACT",
    ),
    'skr-webhook-cpu-limits': text('0.1', "The watcher container's CPU limit"),
    'skr-webhook-memory-limits': text('200Mi', "The watcher container's memory limit"),
    'skr-webhook-service-port': int(443, "Port of the watcher's Service on a runtime"),
  },
  [
    (flags) =>
      flags['enable-kcp-watcher'] &&
      !flags['skr-watcher-image-tag'] &&
      'runtime watcher image tag is not provided: give --skr-watcher-image-tag, or --enable-kcp-watcher=false',
    (flags) =>
      flags['enable-kcp-watcher'] &&
      !flags['skr-watcher-image-registry'] &&
      'runtime watcher image registry is not provided: --skr-watcher-image-registry is empty',
    ({ 'skr-watcher-path': path, 'enable-kcp-watcher': watching }) =>
      watching &&
      path !== '' &&
      !statSync(path, { throwIfNoEntry: false })?.isDirectory() &&
      `--skr-watcher-path ${path} is not a directory`,
    (flags) => flags['self-signed-cert-key-size'] !== 4096 && '--self-signed-cert-key-size must be 4096',
    (flags) =>
      !certManagements.some((known) => known === flags['cert-management']) &&
      `--cert-management must be one of ${certManagements.join(', ')}`,
    (flags) =>
      !['', 'v1', 'v2'].includes(flags['skr-watcher-contract']) && '--skr-watcher-contract must be v1 or v2',
    positive('self-signed-cert-duration'),
    positive('builtin-ca-duration'),
    positive('ca-rotation-reissues-per-minute'),
    between('skr-webhook-service-port', 1, 65535),
    bindAddress('kyma-skr-listener-bind-address'),
    bindAddress('manifest-skr-listener-bind-address'),
    ({ 'listener-service': service }) =>
      service !== '' && !serviceAt(service) && '--listener-service must be name.namespace:port',
    (flags) =>
      flags['listener-service'] !== '' &&
      !('shard' in flags && flags.shard) &&
      "--listener-service needs --shard: otherwise the Watcher's spec.serviceInfo names the Service",
    ({ 'listener-address': address }) =>
      address !== '' && !parseAddress(address)?.host && '--listener-address must be host:port',
  ],
);
