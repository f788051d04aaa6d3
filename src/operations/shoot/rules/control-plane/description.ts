import type {
  Credential,
  FailureTolerance,
  KubeletSettings,
  KubeProxySettings,
  ManagedSeedApiServer,
  RotationPhase,
  ShootNetworking,
  ShootSpec,
  WorkerPool,
} from '../types.js';

/** Names a Secret in the garden. Its data is read only to copy it, and is never passed around. */
export interface SecretReference {
  name: string;
  namespace: string;
}

export interface DomainDescription {
  /** The API host is `api.<domain>`. */
  domain: string;
  /** The DNS extension's type; `unmanaged` means that no record is written. */
  provider: string;
  zone?: string;
  credentials?: SecretReference;
}

export interface RotationState {
  phase: RotationPhase;
  initiatedAt: string;
  previouslyInitiatedAt?: string;
}

/** All that the seed side knows of a shoot: plain data, without any key material. */
export interface ShootDescription {
  /** The seed namespace. */
  technicalId: string;
  /** The Shoot in the garden. */
  name: string;
  namespace: string;
  uid: string;
  clusterIdentity?: string;
  /** The desired Kubernetes version, `x.y.z`. */
  version: string;
  /** Whether the shoot should be hibernated. To wake a control plane for deletion, deploy it with `false`. */
  hibernated: boolean;
  /** The Shoot is being deleted, and its project's namespace and bindings may be going with it. */
  deleting: boolean;
  /** The shoot has run, so its etcd must never start on an empty volume. */
  hasData?: boolean;
  /** Gives a key that replaces a lost one another name, so that the pods which mount it roll. */
  keySalt?: string;
  /** A move is bringing the shoot to this seed, so its extensions get their state from the ShootState. */
  restoring?: boolean;
  region: string;
  provider: {
    type: string;
    infrastructureConfig?: unknown;
    controlPlaneConfig?: unknown;
    /** The bound cloud account; absent on workerless shoots. */
    credentials?: SecretReference;
  };
  /** Empty on a workerless shoot. */
  workers: WorkerPool[];
  /** `spec.kubernetes.kubelet`, for the pools that have none of their own. */
  kubelet?: KubeletSettings;
  kubeProxy?: KubeProxySettings;
  /** The CloudProfile's machine types, which give the capacity of each pool's nodes. */
  machineTypes?: { name: string; cpu?: string | number; gpu?: string | number; memory?: string | number }[];
  networking: ShootNetworking & { services: string };
  internalDomain: DomainDescription;
  externalDomain?: DomainDescription;
  /** Further hosts that the API server's certificate must cover, such as its ingress host. */
  extraHosts?: string[];
  /** Default: `https://api.<internal domain>`. */
  serviceAccountIssuer?: string;
  /** `spec.kubernetes`, as it was stored. */
  settings?: ShootSpec['kubernetes'];
  /** Absent unless the control plane is highly available. */
  failureTolerance?: FailureTolerance;
  /** The enabled entries of `spec.extensions`. */
  extensions: { type: string; providerConfig?: unknown }[];
  /** The `resourceRef`s of `spec.resources`: objects in the Shoot's namespace. */
  resources: { apiVersion: string; kind: string; name: string }[];
  /** From `status.credentials.rotation.certificateAuthorities`, once this run's phase is stored. */
  rotation?: RotationState;
  keyRotations?: Partial<Record<Exclude<Credential, 'certificateAuthorities'>, RotationState>>;
  /** The resources to encrypt in etcd besides Secrets. */
  encryptedResources?: string[];
  /** Default true. */
  sshAccess?: boolean;
  /** Only when a ManagedSeed exists and the Shoot's annotation gives settings. */
  managedSeedApiServer?: ManagedSeedApiServer;
  /** The seed's own ranges and those that it blocks, which the control plane's pods may not reach. */
  blockedRanges?: string[];
  seed: { providerType: string; backupProviderType?: string };
}

export const isWorkerless = (shoot: Pick<ShootDescription, 'workers'>): boolean => shoot.workers.length === 0;

export const hasSshKey = (shoot: ShootDescription): boolean =>
  !isWorkerless(shoot) && shoot.sshAccess !== false;

export const isManaged = (domain: DomainDescription | undefined): domain is DomainDescription =>
  domain !== undefined && domain.provider !== 'unmanaged';

export const components = [
  'etcd-main',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
] as const;

/** Also the name of its workload in the seed namespace. */
export type Component = (typeof components)[number];
