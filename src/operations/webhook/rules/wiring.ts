// A wiring's names and settings, with defaults. Its CRD checks the shape; this checks what a schema cannot.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { parseDuration } from '../../../lib/duration.js';
import { PawlError } from '../../../lib/errors.js';
import { idOf, isDeleting, kinds } from '../../../lib/kube/objects.js';
import type { ObjectRef } from '../../../engine/operation.js';
import { type HookSpec, mutatingKind, type Role, type WebhookWiring, type WiringSpec } from './types.js';

export interface WiringNames {
  namespace: string;
  base: string;
  service: string;
  authoritySecret: string;
  servingSecret: string;
  configuration: string;
  webhook: string;
}

interface Lifetime {
  lifetimeMs: number;
  renewBeforeMs: number;
}

export interface CertificateSettings {
  authority: Lifetime & { commonName: string };
  serving: Lifetime & { commonName: string; dnsNames: string[]; ips: string[] };
  keyType: NonNullable<WiringSpec['certificates']>['keyType'];
  trustDelayMs: number;
}

export const defaultServicePort = 443;
const shortestUseMs = 5000;

export const wiringRefOf = ({ metadata: { namespace = '', name } }: KubeObject): ObjectRef => ({
  kind: 'webhook',
  namespace,
  name,
});

export const wiringInputs = (wiring: WebhookWiring): string =>
  digestOf([wiring.metadata.uid, wiring.metadata.generation, isDeleting(wiring)]);

export const invalidSpec = (cause: string): PawlError =>
  new PawlError('InvalidSpec', cause, { retryable: false });

/** Kubernetes wants three segments or more in a webhook's name. */
const qualified = (name: string): string => (name.split('.').length > 2 ? name : `${name}.pawl.dev`);

/** Never throws, because an invalid wiring must still be deletable. */
export function namesOf({ metadata, spec }: WebhookWiring): WiringNames {
  const base = spec.baseName ?? metadata.name;
  const service = spec.service?.name ?? `${base}-svc`;
  const configuration = `${base.replace(/-+/g, '.')}.validator`;
  return {
    namespace: metadata.namespace ?? '',
    base,
    service,
    authoritySecret: `${service}-ca`,
    servingSecret: `${service}-signed-ca`,
    configuration,
    webhook: spec.webhookName ?? qualified(configuration),
  };
}

export const roles: Role[] = ['validating', 'mutating'];

export function configurationIdOf(wiring: WebhookWiring, role: Role): KubeObject {
  const { configuration } = namesOf(wiring);
  return role === 'validating'
    ? idOf(kinds.ValidatingWebhookConfiguration, configuration)
    : idOf(mutatingKind, configuration.replace(/validator$/, 'mutator'));
}

export const entryNameOf = (wiring: WebhookWiring, role: Role): string =>
  role === 'validating' ? namesOf(wiring).webhook : qualified(configurationIdOf(wiring, role).metadata.name);

export function admissionOf({ spec }: WebhookWiring, role: Role): HookSpec | undefined {
  if (role === 'validating') return spec.rules && { ...spec, rules: spec.rules };
  return spec.mutating && { path: '/mutate', reinvocationPolicy: 'Never', ...spec.mutating };
}

/** A deleted wiring asks for no webhook, but keeps its backend reachable while a CRD depends on it. */
export const inEffect = (wiring: WebhookWiring): WebhookWiring => {
  const none = {
    rules: undefined,
    mutating: undefined,
    conversion: undefined,
    legacyConfiguration: undefined,
  };
  return isDeleting(wiring) ? { ...wiring, spec: { ...wiring.spec, ...none } } : wiring;
};

export const pathOf = (spec: WiringSpec): string => spec.path ?? '/validate';

/** The URL that the API server calls instead of a Service. If it has no path, the wiring's is added. */
export function urlOf(spec: WiringSpec): URL | undefined {
  if (spec.url === undefined) return undefined;
  const url = URL.canParse(spec.url) ? new URL(spec.url) : undefined;
  if (url?.protocol !== 'https:' || url.username || url.password || url.search || url.hash) {
    throw invalidSpec('spec.url must be https://host[:port][/path], with no user, query or fragment');
  }
  if (url.pathname === '/') url.pathname = pathOf(spec);
  return url;
}

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

export function addressTypeOf(address: string): 'IPv4' | 'IPv6' | undefined {
  if (z.ipv4().safeParse(address).success) return 'IPv4';
  return z.ipv6().safeParse(address).success ? 'IPv6' : undefined;
}

function durationOf(
  spec: WiringSpec,
  field: 'caDuration' | 'duration' | 'renewBefore' | 'trustDelay',
): number {
  const defaults = { caDuration: '8760h', duration: '8760h', renewBefore: '0', trustDelay: '30s' };
  const ms = parseDuration(spec.certificates?.[field] ?? defaults[field]);
  if (ms !== undefined && ms >= 0) return ms;
  throw invalidSpec(`spec.certificates.${field} must be a duration such as 2160h or 30s`);
}

function lifetimeOf(spec: WiringSpec, field: 'caDuration' | 'duration'): Lifetime {
  const lifetimeMs = durationOf(spec, field);
  const asked = durationOf(spec, 'renewBefore');
  const renewBeforeMs = asked > 0 && asked < lifetimeMs ? asked : lifetimeMs / 3;
  if (lifetimeMs - renewBeforeMs >= shortestUseMs) return { lifetimeMs, renewBeforeMs };
  throw invalidSpec(`spec.certificates.${field} must leave ${shortestUseMs / 1000}s or more until renewal`);
}

export function certificateSettingsOf(wiring: WebhookWiring): CertificateSettings {
  const { spec } = wiring;
  const { base, service, namespace } = namesOf(wiring);
  const authority = {
    ...lifetimeOf(spec, 'caDuration'),
    commonName: spec.certificates?.caCommonName ?? base,
  };
  const trustDelayMs = durationOf(spec, 'trustDelay');
  if (trustDelayMs >= authority.renewBeforeMs) {
    throw invalidSpec(
      "spec.certificates.trustDelay must be shorter than the time from a CA's renewal to its expiry",
    );
  }
  const url = urlOf(spec);
  const inCluster = ['', '.svc', '.svc.cluster.local'].map((suffix) => `${service}.${namespace}${suffix}`);
  const hosts = [...new Set([...inCluster, ...(url ? [hostOf(url)] : [])])];
  const serving = {
    ...lifetimeOf(spec, 'duration'),
    commonName: service,
    dnsNames: hosts.filter((host) => !addressTypeOf(host)),
    ips: hosts.filter((host) => addressTypeOf(host)),
  };
  return { authority, serving, keyType: spec.certificates?.keyType, trustDelayMs };
}

const unroutable = /^(127\.|0\.0\.0\.0$|169\.254\.|224\.0\.0\.|::1?$|fe[89ab].:|ff.2:|::ffff:)/;

/** Normalizes an address for an EndpointSlice. Returns undefined if the server would refuse it. */
export function endpointAddressOf(address: string): string | undefined {
  const type = addressTypeOf(address);
  const canonical = type === 'IPv6' ? hostOf(new URL(`https://[${address}]`)) : address;
  return type && !unroutable.test(canonical) ? canonical : undefined;
}

/** Throws `InvalidSpec`, so that nothing is written for a wiring that could not be finished. */
export function checkWiring(wiring: WebhookWiring): void {
  const { spec } = wiring;
  const { service, configuration } = namesOf(wiring);
  if (!/^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$/.test(service)) {
    throw invalidSpec(
      `${service} cannot name a Service: create the wiring anew with a spec.baseName that can`,
    );
  }
  if (spec.legacyConfiguration === configuration) {
    throw invalidSpec(`spec.legacyConfiguration names ${configuration}, which is this wiring's own`);
  }
  if (!spec.hosted && spec.conversion?.customResourceDefinitions.includes('webhookwirings.pawl.dev')) {
    throw invalidSpec('spec.conversion cannot name the CRD of WebhookWirings, which must stay readable');
  }
  if (spec.hosted?.address !== undefined && !endpointAddressOf(spec.hosted.address)) {
    throw invalidSpec('spec.hosted.address must be an IP address, and not a loopback or link-local one');
  }
  certificateSettingsOf(wiring);
}
