import type { ErrorClass } from '../../../lib/error-classes.js';
import type { Condition, KubeObject } from '../../../lib/kube/types.js';
import type { LabelSelector } from '../../../lib/kube/selector.js';

export type State = 'Processing' | 'Ready' | 'Warning' | 'Error' | 'Deleting' | '';
export type ModuleState = State | 'Unmanaged';
export type ResourcePolicy = 'CreateAndDelete' | 'Ignore';

export interface LastOperation {
  operation: string;
  lastUpdateTime?: string;
}

export type { LabelSelector };

export interface ModuleSpec {
  name: string;
  channel?: string;
  customResourcePolicy?: ResourcePolicy;
  managed?: boolean;
}

export interface TrackedObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; generation?: number };
}

export interface ModuleStatus {
  name: string;
  state: ModuleState;
  channel?: string;
  version?: string;
  message?: string;
  maintenance?: boolean;
  ocmComponentName?: string;
  fqdn?: string;
  manifest?: TrackedObject;
  template?: TrackedObject;
  resource?: TrackedObject;
}

export interface KymaSpec {
  channel: string;
  skipMaintenanceWindows?: boolean;
  modules?: ModuleSpec[];
}

export interface KymaStatus {
  state?: State;
  conditions?: Condition[];
  lastOperation?: LastOperation;
  activeChannel?: string;
  modules?: ModuleStatus[];
}

export interface Kyma extends KubeObject {
  spec: KymaSpec;
  status?: KymaStatus;
}

export interface ManagerWorkload {
  group: string;
  version: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface ModuleTemplate extends KubeObject {
  spec: {
    moduleName?: string;
    version?: string;
    channel?: string;
    mandatory?: boolean;
    requiresDowntime?: boolean;
    data?: KubeObject;
    descriptor?: unknown;
    manager?: ManagerWorkload;
  };
}

export interface ModuleReleaseMeta extends KubeObject {
  spec: {
    moduleName: string;
    ocmComponentName?: string;
    channels?: { channel: string; version: string }[];
    mandatory?: { version: string };
    kymaSelector?: LabelSelector;
  };
}

/** Where a module's manifest layer lives. */
export interface LayerSource {
  repo: string;
  name: string;
  ref: string;
  type: 'oci-ref' | 'oci-dir';
  credSecretSelector?: LabelSelector;
}

export interface SyncedResource {
  group: string;
  version: string;
  kind: string;
  name: string;
  namespace: string;
}

export interface ManifestSpec {
  remote: boolean;
  version?: string;
  install: { name: string; source: LayerSource };
  config?: LayerSource;
  resource?: KubeObject;
  customResourcePolicy?: ResourcePolicy;
  manager?: ManagerWorkload;
  localizedImages?: string[];
}

export interface ManifestStatus {
  state: State;
  conditions?: Condition[];
  lastOperation?: LastOperation;
  synced?: SyncedResource[];
}

export interface Manifest extends KubeObject {
  spec: ManifestSpec;
  status?: ManifestStatus;
}

export interface Watcher extends KubeObject {
  spec: {
    manager?: string;
    serviceInfo: { name: string; namespace: string; port: number };
    labelsToWatch?: Record<string, string>;
    resourceToWatch: { group: string; version: string; resource: string };
    field: 'spec' | 'status';
    gateway: { selector: LabelSelector };
  };
  status?: { state?: State; conditions?: Condition[]; observedGeneration?: number };
}

/** What a version's tag pointed to when it was read. */
export interface Pin {
  source: LayerSource;
  config?: LayerSource;
  localizedImages?: string[];
}

export interface Release {
  template: ModuleTemplate;
  componentName: string;
  version: string;
  legacy: boolean;
  /** Absent if the revision equals the version. */
  revision?: string;
  pin?: Pin;
}

export interface Problem {
  errorClass: ErrorClass;
  message: string;
  state: 'Error' | 'Warning';
  /** The Kyma may not have the module at all, so it is uninstalled. */
  uninstall?: boolean;
}

export interface RuntimeRecord extends KubeObject {
  data?: Record<string, string>;
}

/** Why a Kyma's runtime is known to be away. */
export type Rest = 'Hibernated' | 'Moving' | 'ShootDeleted';
