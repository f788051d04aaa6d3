import type { Condition, Kind, KubeObject } from '../../../lib/kube/types.js';
import type { Plan } from '../../../engine/operation.js';
import type { LabelSelector } from '../../../lib/kube/selector.js';

export const wiringKind = { apiVersion: 'pawl.dev/v1alpha1', kind: 'WebhookWiring' } as const satisfies Kind;
export const mutatingKind = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'MutatingWebhookConfiguration',
} as const;

export const wiringManager = 'pawl-webhook-wiring';

export const wiringKeys = {
  /** On a CRD: where Pawl last pointed its conversion. */
  conversion: 'pawl.dev/conversion',
  /** On the wiring: see `Reach`. */
  reach: 'pawl.dev/reach',
  /** On the configuration: which pods it was last written for. */
  backend: 'pawl.dev/webhook-backend',
  finalizer: 'pawl.dev/unwire',
  /** A label on everything that a wiring writes, for watches to select. */
  wired: 'pawl.dev/wired',
  /** An annotation on the same objects, with the `<namespace>/<name>` of their wiring. */
  claim: 'pawl.dev/wiring',
  /** On a configuration: its newest CA, and when every API server can be expected to know it. */
  trust: 'pawl.dev/trust',
} as const;

export interface Rule {
  apiGroups: string[];
  apiVersions: string[];
  resources: string[];
  operations: string[];
  scope?: string;
}

/** What a wiring passes on to its webhook's entry. */
export interface AdmissionSpec {
  rules: Rule[];
  failurePolicy?: 'Ignore' | 'Fail';
  timeoutSeconds?: number;
  sideEffects?: string;
  admissionReviewVersions?: string[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
  matchConditions?: { name: string; expression: string }[];
}

export type Role = 'validating' | 'mutating';

export interface HookSpec extends AdmissionSpec {
  path?: string;
  reinvocationPolicy?: string;
}

/** Its own admission fields are those of the validating webhook. */
export interface WiringSpec extends Partial<AdmissionSpec> {
  mutating?: HookSpec;
  conversion?: { customResourceDefinitions: string[]; path?: string; conversionReviewVersions?: string[] };
  baseName?: string;
  webhookName?: string;
  path?: string;
  url?: string;
  service?: { name?: string; selector: Record<string, string>; port?: number; targetPort?: number | string };
  owners?: {
    deployment?: string;
    customResourceDefinition?: string;
    validatingWebhookConfiguration?: string;
  };
  legacyConfiguration?: string;
  hosted?: { kubeconfigSecret: { name: string; key?: string }; address?: string; port?: number };
  certificates?: {
    caCommonName?: string;
    caDuration?: string;
    duration?: string;
    renewBefore?: string;
    trustDelay?: string;
    keyType?: 'P-256' | 'RSA-2048' | 'RSA-3072' | 'RSA-4096';
  };
}

export interface WiringStatus {
  state: 'Processing' | 'Ready' | 'Warning' | 'Error' | 'Deleting';
  observedGeneration?: number;
  conditions: Condition[];
  warnings?: string[];
  configuration?: string;
  servingSecret?: string;
}

export interface WebhookWiring extends KubeObject {
  spec: WiringSpec;
  status?: WiringStatus;
}

export interface ClientConfig {
  url?: string;
  service?: { name: string; namespace: string; path?: string; port?: number };
  caBundle?: string;
}

export interface WebhookEntry extends AdmissionSpec {
  name: string;
  matchPolicy?: string;
  reinvocationPolicy?: string;
  clientConfig: ClientConfig;
}

/** A CustomResourceDefinition. */
export interface Definition extends KubeObject {
  spec: {
    versions: { name: string }[];
    conversion?: {
      strategy: string;
      webhook?: { clientConfig?: ClientConfig; conversionReviewVersions?: string[] };
    };
  };
}

export interface Configuration extends KubeObject {
  webhooks?: WebhookEntry[];
}

export interface Service extends KubeObject {
  spec: {
    type?: string;
    clusterIP?: string;
    externalName?: string;
    selector?: Record<string, string>;
    ports?: object[];
  };
}

export type WiringTask =
  | 'free'
  | 'finalizer'
  | 'disconnect'
  | 'authority'
  | 'trust'
  | 'serving'
  | 'service'
  | 'bridge'
  | 'backend'
  | 'configuration'
  | 'legacy'
  | 'prune'
  | 'recovery';

export interface WiringPlan extends Plan {
  operation: 'Wire' | 'Unwire';
  generation?: number;
  /** What is left to do. For an `Unwire` that nothing holds up, only whether the finalizer is still there. */
  tasks: WiringTask[];
  /** Why a deleted wiring stays wired. */
  heldUpBy?: string;
  warnings: string[];
}

/** A writer does nothing if the wiring has changed since the plan, or if its time has not come. */
export type WriteOutcome = 'done' | 'outdated' | { notBefore: string };
