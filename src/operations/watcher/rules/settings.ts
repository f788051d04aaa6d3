import type { KubeObject } from '../../../lib/kube/types.js';

export interface Address {
  /** An IPv6 address has no brackets here. */
  host: string;
  port: number;
}

/** The first segment of the path that a runtime's watcher reports to. */
export type Contract = 'v1' | 'v2';

/**
 * `bundle`: the gateway has a Secret of its own, which trusts old and new CAs together.
 * `legacy`: it uses the root Secret directly, so a new CA locks out every runtime until it has caught up.
 */
export type RotationScheme = 'bundle' | 'legacy';

export interface CertificateSettings {
  /** Where Certificates and their Secrets live. */
  namespace: string;
  /** Where the watcher runs on a runtime. */
  syncNamespace: string;
  additionalDnsNames: string[];
  lifetimeMs: number;
  renewBeforeMs: number;
  keySize: number;
  issuer: { name: string; namespace: string };
}

export interface RuntimeSettings {
  /** The objects to deploy, before any substitution. */
  resources: KubeObject[];
  syncNamespace: string;
  /** A named shard's runtimes report to a path of its own. */
  shard?: string;
  gateway: Address;
  contract: Contract;
  image: string;
  limits: Record<string, string>;
  servicePort: number;
  pullSecret?: string;
  goDebug?: string;
}

export interface GateSettings {
  reissuesPerMinute: number;
  /** This long before the served certificate expires, the switch stops waiting for evidence. */
  forceBeforeExpiryMs: number;
  /** Present if even a confirmed switch waits this long from when the CA was bundled. */
  gracePeriodMs?: number;
}

export interface AuthoritySettings {
  scheme: RotationScheme;
  /** The name or address that runtimes dial. */
  host: string;
  /** The time between trusting a new CA and serving with it, if there is no gate. */
  gracePeriodMs: number;
  /** Present if the switch waits for evidence. */
  gate?: GateSettings;
  /** Present if Pawl makes and renews the CA itself. */
  builtin?: { lifetimeMs: number; renewBeforeMs: number };
}
