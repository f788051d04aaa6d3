// Workflows load this file: keep it pure.
import type { Kind } from '../../../../lib/kube/types.js';

const apiVersion = 'extensions.gardener.cloud/v1alpha1';

export const extensionKinds = {
  Infrastructure: { apiVersion, kind: 'Infrastructure' },
  ControlPlane: { apiVersion, kind: 'ControlPlane' },
  Network: { apiVersion, kind: 'Network' },
  OperatingSystemConfig: { apiVersion, kind: 'OperatingSystemConfig' },
  Worker: { apiVersion, kind: 'Worker' },
  DNSRecord: { apiVersion, kind: 'DNSRecord' },
  Extension: { apiVersion, kind: 'Extension' },
} as const satisfies Record<string, Kind>;

export type ExtensionKind = keyof typeof extensionKinds;

interface TargetRules {
  kind: ExtensionKind;
  /** For this long after a trigger, an error is tolerated because the extension's own retries may fix it. */
  severeAfterMs: number;
  /** How long to wait before the trigger is tried again. */
  timeoutMs: number;
}

const seconds = 1000;
const minutes = 60 * seconds;
const usual = { severeAfterMs: 30 * seconds, timeoutMs: 3 * minutes };
const dnsRecord = { kind: 'DNSRecord', severeAfterMs: 15 * seconds, timeoutMs: 2 * minutes } as const;

/** The groups of extension objects that an operation handles as one. */
export const extensionTargets = {
  infrastructure: { kind: 'Infrastructure', severeAfterMs: 3 * minutes, timeoutMs: 10 * minutes },
  controlPlane: { kind: 'ControlPlane', ...usual },
  network: { kind: 'Network', ...usual },
  operatingSystemConfigs: { kind: 'OperatingSystemConfig', ...usual },
  worker: { kind: 'Worker', ...usual, timeoutMs: 10 * minutes },
  internalDns: dnsRecord,
  externalDns: dnsRecord,
  extensions: { kind: 'Extension', ...usual },
} as const satisfies Record<string, TargetRules>;

export type ExtensionTarget = keyof typeof extensionTargets;
