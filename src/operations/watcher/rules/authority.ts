// The order of a CA rotation: trust the new CA everywhere first, and serve with it only later.
import type { Secret } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import type { Plan } from '../../../engine/operation.js';
import { gatedRotation, type GatedRotation, type GateFacts } from './gated-rotation.js';
import { bundledAtAnnotation } from './names.js';
import { rotationKeys } from './rotation-record.js';
import type { AuthoritySettings } from './settings.js';

export interface GatewayFacts {
  /** When the root joined the bundle; undefined if it has not. */
  rootBundledAt: Date | undefined;
  /** When each member of the bundle expires. */
  expiries: Date[];
  /** How long the certificate being served stays usable. Undefined if the root already signed it. */
  previousServesUntil: Date | undefined;
}

export interface AuthorityFacts {
  /** `renewAt` is set only if Pawl renews the CA itself. */
  root?: { renewAt?: Date };
  gateway?: GatewayFacts;
  gate?: GateFacts;
}

export interface AuthorityWork {
  renew: boolean;
  trust: boolean;
  serve: boolean;
  /** When the gateway will switch to the new root, if that is still to come and is decided by time. */
  switchAt?: string;
  /** Set if the switch waits for evidence from the runtimes. */
  rotation?: GatedRotation;
  dueAt?: string;
}

export type AuthorityPlan = Plan & AuthorityWork;

const earliest = (dates: (Date | undefined)[]): Date | undefined =>
  dates.filter((date) => !!date).sort((a, b) => a.getTime() - b.getTime())[0];

/** The grace period ends early if the certificate being served would expire first. */
function switchTime(
  { rootBundledAt, previousServesUntil }: GatewayFacts,
  gracePeriodMs: number,
): Date | undefined {
  if (!rootBundledAt || !previousServesUntil) return undefined;
  return earliest([new Date(rootBundledAt.getTime() + gracePeriodMs), previousServesUntil]);
}

/** What is to be done now. Work that depends on its outcome is left to the next plan. */
export function authorityWork(
  { root, gateway, gate }: AuthorityFacts,
  settings: AuthoritySettings,
  now: Date,
): AuthorityWork {
  const nothing = { renew: false, trust: false, serve: false };
  const hasCome = (date: Date | undefined): boolean => date !== undefined && date <= now;
  if (!root) return { ...nothing, renew: settings.builtin !== undefined };
  if (hasCome(root.renewAt)) return { ...nothing, renew: true };
  if (settings.scheme === 'legacy') return { ...nothing, dueAt: root.renewAt?.toISOString() };
  if (!gateway?.rootBundledAt) return { ...nothing, trust: true };

  const { rootBundledAt: bundledAt, previousServesUntil: servesUntil } = gateway;
  const rotation =
    settings.gate &&
    gate &&
    servesUntil &&
    gatedRotation(gate, { bundledAt, servesUntil }, settings.gate, now);
  const switchAt = rotation ? undefined : switchTime(gateway, settings.gracePeriodMs);
  const upcoming = [root.renewAt, switchAt, ...gateway.expiries].filter((date) => !hasCome(date));
  return {
    renew: false,
    trust: gateway.expiries.some(hasCome),
    serve: !!rotation?.because || hasCome(switchAt),
    rotation,
    switchAt: switchAt?.toISOString(),
    dueAt: earliest(upcoming)?.toISOString(),
  };
}

/** Only the certificates are digested, because a key always changes with its certificate. */
export const authorityInputs = (
  root: Secret | undefined,
  gateway: Secret | undefined,
  settings: AuthoritySettings,
): string =>
  digestOf([
    root?.data?.['tls.crt'],
    gateway?.data?.['tls.crt'],
    gateway?.data?.['ca.crt'],
    gateway?.metadata.annotations?.[bundledAtAnnotation],
    root?.metadata.annotations?.[rotationKeys.override],
    settings,
  ]);
