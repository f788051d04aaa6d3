// The garden's objects, as far as Pawl reads them. Other fields are kept and reach extensions untouched.
import type { Kind, KubeObject, ObjectMeta } from '../../../lib/kube/types.js';
import type { LabelSelector } from '../../../lib/kube/selector.js';
import type { BackupStatus, SeedBackup } from './backups/types.js';

const core = 'core.gardener.cloud/v1beta1';

export const gardenKinds = {
  Shoot: { apiVersion: core, kind: 'Shoot' },
  Seed: { apiVersion: core, kind: 'Seed' },
  Project: { apiVersion: core, kind: 'Project' },
  CloudProfile: { apiVersion: core, kind: 'CloudProfile' },
  SecretBinding: { apiVersion: core, kind: 'SecretBinding' },
  CredentialsBinding: { apiVersion: 'security.gardener.cloud/v1alpha1', kind: 'CredentialsBinding' },
  ManagedSeed: { apiVersion: 'seedmanagement.gardener.cloud/v1alpha1', kind: 'ManagedSeed' },
} as const satisfies Record<string, Kind>;

export interface ObjectReference {
  apiVersion?: string;
  kind?: string;
  name: string;
  namespace?: string;
}

export type OperationType = 'Create' | 'Reconcile' | 'Delete' | 'Migrate' | 'Restore';
export type LastOperationState = 'Pending' | 'Processing' | 'Succeeded' | 'Error' | 'Failed' | 'Aborted';

export interface LastOperation {
  type?: OperationType;
  state: LastOperationState;
  progress?: number;
  description?: string;
  lastUpdateTime?: string;
}

export interface LastError {
  description: string;
  taskID?: string;
  codes?: string[];
  lastUpdateTime?: string;
}

export interface GardenCondition {
  type: string;
  status: 'True' | 'False' | 'Progressing' | 'Unknown';
  reason: string;
  message: string;
  codes?: string[];
  lastTransitionTime?: string;
  lastUpdateTime?: string;
}

/** Who wrote a status. */
export interface GardenerIdentity {
  id: string;
  name: string;
  version: string;
}

export interface SeedSelector extends LabelSelector {
  providerTypes?: string[];
}

/** A Seed's taint, or a toleration of one. */
export interface Taint {
  key: string;
  value?: string;
}

export interface WorkerVolume {
  name?: string;
  type?: string;
  size: string;
  encrypted?: boolean;
}

export type KubeletSettings = Record<string, unknown>;

export interface KubeProxySettings {
  enabled?: boolean;
  mode?: 'IPTables' | 'NFTables';
}

export interface WorkerPool {
  name: string;
  machine: {
    type: string;
    image?: { name: string; version?: string; providerConfig?: unknown };
    architecture?: string;
  };
  minimum: number;
  maximum: number;
  maxSurge?: number | string;
  maxUnavailable?: number | string;
  zones?: string[];
  volume?: WorkerVolume;
  dataVolumes?: WorkerVolume[];
  kubeletDataVolumeName?: string;
  priority?: number;
  updateStrategy?: string;
  machineControllerManager?: Record<string, unknown>;
  clusterAutoscaler?: Record<string, string | number>;
  cri?: { name: string };
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
  kubernetes?: { version?: string; kubelet?: Record<string, unknown> };
  providerConfig?: unknown;
}

export interface DnsProvider {
  type?: string;
  primary?: boolean;
  credentialsRef?: ObjectReference;
  secretName?: string;
  zones?: { include?: string[]; exclude?: string[] };
}

export interface HibernationSchedule {
  start?: string;
  end?: string;
  location?: string;
}

export interface TimeWindow {
  begin: string;
  end: string;
}

export interface ShootNetworking {
  type?: string;
  providerConfig?: unknown;
  pods?: string;
  services?: string;
  nodes?: string;
  ipFamilies?: string[];
}

export type FailureTolerance = 'node' | 'zone';

export interface ShootSpec {
  cloudProfile?: { kind?: string; name: string };
  cloudProfileName?: string;
  credentialsBindingName?: string;
  secretBindingName?: string;
  seedName?: string;
  seedSelector?: SeedSelector;
  tolerations?: Taint[];
  accessRestrictions?: { name: string }[];
  region: string;
  purpose?: 'evaluation' | 'testing' | 'development' | 'production' | 'infrastructure';
  provider: {
    type: string;
    infrastructureConfig?: unknown;
    controlPlaneConfig?: unknown;
    workers?: WorkerPool[];
    workersSettings?: { sshAccess?: { enabled: boolean } };
  };
  kubernetes?: {
    version?: string;
    kubelet?: KubeletSettings;
    kubeProxy?: KubeProxySettings;
    kubeControllerManager?: { featureGates?: unknown };
    kubeScheduler?: { featureGates?: unknown };
    kubeAPIServer?: {
      serviceAccountConfig?: { issuer?: string; acceptedIssuers?: string[] };
      encryptionConfig?: { resources?: string[] };
      structuredAuthorization?: { kubeconfigs?: { secretName: string }[] };
    };
  };
  controlPlane?: { highAvailability?: { failureTolerance?: { type?: FailureTolerance } } };
  networking?: ShootNetworking;
  dns?: { domain?: string; providers?: DnsProvider[] };
  hibernation?: { enabled?: boolean; schedules?: HibernationSchedule[] };
  maintenance?: {
    timeWindow?: TimeWindow;
    confineSpecUpdateRollout?: boolean;
    autoRotation?: { credentials?: Partial<Record<Credential, { rotationPeriod?: string }>> };
    autoUpdate?: { kubernetesVersion?: boolean; machineImageVersion?: boolean };
  };
  extensions?: { type: string; providerConfig?: unknown; disabled?: boolean }[];
  resources?: { name: string; resourceRef: ObjectReference }[];
}

export type RotationPhase = 'Preparing' | 'Prepared' | 'Completing' | 'Completed';

export type Credential = 'certificateAuthorities' | 'serviceAccountKey' | 'etcdEncryptionKey' | 'sshKeypair';

export interface Rotation {
  phase: RotationPhase;
  autoCompleteAfterPrepared?: boolean;
  /** Pawl's own: when the credential that is being replaced was made. Any older one is retired. */
  previousInitiationTime?: string;
  lastInitiationTime?: string;
  lastInitiationFinishedTime?: string;
  lastCompletionTriggeredTime?: string;
  lastCompletionTime?: string;
}

export interface AdvertisedAddress {
  name: string;
  url: string;
}

export interface NetworkingStatus {
  nodes?: string[];
  pods?: string[];
  services?: string[];
  egressCIDRs?: string[];
}

/**
 * - `Checking`: the source is untouched.
 * - `Leaving`: the source stops, and takes its last snapshot.
 * - `HandedOver`: the shoot runs nowhere, and the seed that the spec names may take it.
 * - `Restoring`: the destination has taken it, but has accepted no write.
 * - `Serving`: the destination's API server may run, so the source's data is out of date.
 * - `Returning`: the move was called off, and the source starts again from its own volume.
 * - `Releasing`: the shoot is back up, and the other seed removes what it has of it.
 */
export type MovePhase =
  'Checking' | 'Leaving' | 'HandedOver' | 'Restoring' | 'Serving' | 'Returning' | 'Releasing';

/** What a seed has to do for a shoot that it does not own. */
export type MoveDuty = 'answer' | 'release';

export interface Move {
  from: string;
  to: string;
  phase: MovePhase;
  /** In the source's store: a trial while `Checking`, and from `HandedOver` on the last one. */
  snapshot?: string;
  /** What the destination says of the trial. */
  answer?: { refusal?: string };
  /** The destination has had the shoot, so it has something to remove if the shoot leaves it again. */
  arrived?: boolean;
}

export interface ShootStatus {
  /** In the status, unlike Pawl's other records, so that a project's members cannot forge it. */
  move?: Move;
  lastOperation?: LastOperation;
  lastErrors?: LastError[];
  observedGeneration?: number;
  retryCycleStartTime?: string;
  gardener?: GardenerIdentity;
  technicalID?: string;
  uid?: string;
  clusterIdentity?: string;
  seedName?: string;
  hibernated?: boolean;
  /** Set once etcd has begun to grow. Its volumes are then bound to where they are. */
  failureTolerance?: FailureTolerance;
  lastHibernationTriggerTime?: string;
  advertisedAddresses?: AdvertisedAddress[];
  networking?: NetworkingStatus;
  credentials?: {
    rotation?: Partial<Record<Exclude<Credential, 'sshKeypair'>, Rotation>> & {
      sshKeypair?: Pick<Rotation, 'lastInitiationTime' | 'lastCompletionTime'>;
    };
    encryptionAtRest?: { resources?: string[]; provider: { type: string } };
  };
  conditions?: GardenCondition[];
  constraints?: GardenCondition[];
  backup?: BackupStatus;
}

export interface Shoot extends KubeObject {
  metadata: ObjectMeta & { namespace: string };
  spec: ShootSpec;
  status?: ShootStatus;
}

export interface SeedDomain {
  type: string;
  domain: string;
  zone?: string;
  credentialsRef?: ObjectReference;
}

export interface Seed extends KubeObject {
  spec: {
    provider: { type: string; region: string; zones?: string[] };
    ingress?: { domain: string };
    networks?: {
      nodes?: string;
      pods?: string;
      services?: string;
      blockCIDRs?: string[];
      shootDefaults?: { pods?: string; services?: string };
    };
    dns?: { internal?: SeedDomain; defaults?: SeedDomain[] };
    backup?: SeedBackup;
    taints?: Taint[];
    accessRestrictions?: { name: string }[];
    settings?: { scheduling?: { visible?: boolean } };
  };
  status?: {
    conditions?: GardenCondition[];
    gardener?: GardenerIdentity;
    observedGeneration?: number;
    kubernetesVersion?: string;
    capacity?: { shoots?: string };
    allocatable?: { shoots?: string };
  };
}

export interface Subject {
  apiGroup?: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface Project extends KubeObject {
  spec?: {
    namespace?: string;
    owner?: Subject;
    members?: (Subject & { role?: string; roles?: string[] })[];
    tolerations?: { defaults?: Taint[]; whitelist?: Taint[] };
  };
}

export interface OfferedVersion {
  version: string;
  classification?: 'preview' | 'supported' | 'deprecated';
  expirationDate?: string;
}

export interface CloudProfile extends KubeObject {
  spec: {
    type: string;
    kubernetes: { versions: OfferedVersion[] };
    regions: { name: string; zones?: { name: string }[]; accessRestrictions?: { name: string }[] }[];
    seedSelector?: SeedSelector;
    machineTypes?: { name: string; cpu: string; gpu?: string; memory: string; usable?: boolean }[];
    machineImages?: { name: string; versions: OfferedVersion[] }[];
    providerConfig?: unknown;
  };
}

export interface SecretBinding extends KubeObject {
  secretRef: { name: string; namespace?: string };
  provider?: { type: string };
}

export interface CredentialsBinding extends KubeObject {
  credentialsRef: ObjectReference;
  provider: { type: string };
}

export interface ManagedSeed extends KubeObject {
  spec?: { shoot?: { name: string } };
}

/** How the API server of a shoot that serves as a seed is sized. */
export interface ManagedSeedApiServer {
  replicas: number;
  minReplicas: number;
  maxReplicas: number;
}
