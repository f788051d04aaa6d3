// A CRD's conversion webhook. The CRD is someone else's, so a wiring writes only that part and its marks.
import { digestOf } from '../../../lib/digest.js';
import { backendOf, claimantOf, claimOf, targetFor, targetIn } from './objects.js';
import { type ClientConfig, type Definition, wiringKeys, type WebhookWiring } from './types.js';
import { namesOf } from './wiring.js';

export const clientConfigOf = ({ spec }: Definition): ClientConfig | undefined =>
  spec.conversion?.strategy === 'Webhook' ? spec.conversion.webhook?.clientConfig : undefined;

export const isListed = ({ spec }: WebhookWiring, { metadata }: Definition): boolean =>
  !!spec.conversion?.customResourceDefinitions.includes(metadata.name);

/** Whether the CRD calls the wiring's backend: where Pawl last pointed it, or at a Service that is adopted. */
export function callsBackend(wiring: WebhookWiring, crd: Definition): boolean {
  const called = clientConfigOf(crd);
  if (!called) return false;
  const { service, namespace } = namesOf(wiring);
  const isAsWritten = crd.metadata.annotations?.[wiringKeys.conversion] === targetIn(called);
  return (
    (claimantOf(crd) === claimOf(wiring) && isAsWritten) ||
    (called.service?.name === service && called.service.namespace === namespace)
  );
}

/** The server keeps a version in the spec for as long as objects may be stored in it. */
export const dependsOnBackend = (wiring: WebhookWiring, crd: Definition): boolean =>
  callsBackend(wiring, crd) && crd.spec.versions.length > 1;

/** A CRD that has left the wiring stays wired while its objects could not be read otherwise. */
export const staysWired = (wiring: WebhookWiring, crd: Definition): boolean =>
  isListed(wiring, crd) || (claimantOf(crd) === claimOf(wiring) && dependsOnBackend(wiring, crd));

function webhookFor(wiring: WebhookWiring, crd: Definition): { target: ClientConfig; versions: string[] } {
  const { conversion } = wiring.spec;
  if (isListed(wiring, crd)) {
    const target = targetFor(wiring, conversion?.path ?? '/convert');
    return { target, versions: conversion?.conversionReviewVersions ?? ['v1'] };
  }
  const { url, service } = clientConfigOf(crd) ?? {};
  return {
    target: targetFor(wiring, url ? new URL(url).pathname : (service?.path ?? '/')),
    versions: crd.spec.conversion?.webhook?.conversionReviewVersions ?? ['v1'],
  };
}

export function definitionFor(
  wiring: WebhookWiring,
  crd: Definition,
  caBundle: string | undefined,
): Definition {
  const { target, versions } = webhookFor(wiring, crd);
  const { metadata } = crd;
  const annotations = {
    ...metadata.annotations,
    [wiringKeys.claim]: claimOf(wiring),
    [wiringKeys.backend]: backendOf(wiring),
    [wiringKeys.conversion]: targetIn(target),
  };
  const webhook = { clientConfig: { ...target, caBundle }, conversionReviewVersions: versions };
  return {
    ...crd,
    metadata: { ...metadata, labels: { ...metadata.labels, [wiringKeys.wired]: 'true' }, annotations },
    spec: { ...crd.spec, conversion: { strategy: 'Webhook', webhook } },
  };
}

export const definitionDiffers = (wiring: WebhookWiring, crd: Definition): boolean =>
  digestOf(definitionFor(wiring, crd, clientConfigOf(crd)?.caBundle)) !== digestOf(crd);

/** Whether a change makes the CRD depend on a backend that has not been seen ready. */
export const isRedirected = (wiring: WebhookWiring, crd: Definition): boolean =>
  targetIn(clientConfigOf(crd) ?? {}) !== targetIn(webhookFor(wiring, crd).target) ||
  crd.metadata.annotations?.[wiringKeys.backend] !== backendOf(wiring);

/** The CRD without the wiring's marks. Its conversion is switched off only if it has nothing to convert. */
export function released(wiring: WebhookWiring, crd: Definition): Definition {
  const { wired, claim, backend, conversion, trust } = wiringKeys;
  const marks: string[] = [wired, claim, backend, conversion, trust];
  const unmarked = (entries: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(entries).filter(([key]) => !marks.includes(key)));
  const { metadata, spec } = crd;
  const isIdle = callsBackend(wiring, crd) && !dependsOnBackend(wiring, crd);
  return {
    ...crd,
    metadata: { ...metadata, labels: unmarked(metadata.labels), annotations: unmarked(metadata.annotations) },
    spec: isIdle ? { ...spec, conversion: { strategy: 'None' } } : spec,
  };
}
