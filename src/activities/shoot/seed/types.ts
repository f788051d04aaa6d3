// Everything that an operation does inside a shoot's seed namespace, and in the shoot itself.
// `createSeedSide({ garden, seed, settings })` in `index.ts` builds it.
//
// Every method is idempotent and reads what it needs from live state, so steps may run on any worker
// and hand each other nothing. A `check…` method looks once and never waits. Only `mintKubeconfig`
// returns key material. The Cluster object and the Shoot's status belong to the operation context.
import type { CleanupStage } from '../../../operations/shoot/rules/control-plane/cleanup.js';
import type {
  Component,
  ShootDescription,
} from '../../../operations/shoot/rules/control-plane/description.js';
import type { HealthFact } from '../../../operations/shoot/rules/control-plane/health.js';
import type { ExtensionTarget } from '../../../operations/shoot/rules/extensions/targets.js';
import type { WaitResult } from '../../../engine/operation.js';
import type { ClientOptions, KubeClient, KubeObject } from '../../../lib/kube/types.js';
import type { AdvertisedAddress, NetworkingStatus } from '../../../operations/shoot/rules/types.js';
import type { SeedContext, SeedSettings } from './common.js';
import type { Decision } from './joined-nodes.js';

export type { CleanupStage, Component, ExtensionTarget, HealthFact, SeedSettings, ShootDescription };

/** Checks and deletions need only this, so a shoot whose inputs are broken can still be deleted. */
export type ShootNames = Pick<ShootDescription, 'technicalId' | 'name' | 'namespace'>;

/** True if the requested state already holds, so there is nothing to wait for. */
export type Met = boolean;

export interface SeedDependencies {
  garden: KubeClient;
  seed: KubeClient;
  settings?: Partial<SeedSettings>;
  /** For the clients of shoots; pass the activity's `signal` here. */
  clientOptions?: ClientOptions;
}

export interface SeedNamespace {
  deploy(shoot: ShootDescription): Promise<void>;
  /** Copies the bound account to Secret `cloudprovider`. Does nothing without credentials. */
  deployCloudProviderSecret(shoot: ShootDescription): Promise<void>;
  /** Copies `resources` as `ref-<name>`, and removes copies that are no longer wanted. */
  deployReferencedResources(shoot: ShootDescription): Promise<void>;
  deleteReferencedResources(shoot: ShootNames): Promise<void>;
  /** What a deletion has to deal with. */
  inspect(shoot: ShootNames): Promise<SeedFacts>;
  /** For force deletion: strips the finalizers of ConfigMaps and Secrets, and deletes them. */
  purge(shoot: ShootNames): Promise<void>;
  delete(shoot: ShootNames): Promise<void>;
  checkDeleted(shoot: ShootNames): Promise<WaitResult>;
}

/** Each is true if the object exists and is not being deleted. */
export interface SeedFacts {
  namespace: boolean;
  apiServer: boolean;
  controllerManager: boolean;
  infrastructure: boolean;
  infrastructureProviderStatus: boolean;
  controlPlaneExtension: boolean;
}

export interface ShootSecrets {
  /** Creates the CAs and keys for the rotation phase, and publishes their public parts unless `deleting`. */
  initialize(shoot: ShootDescription): Promise<void>;
  /** After a successful run: deletes generated Secrets that nothing wants or mounts. Returns their names. */
  cleanUp(shoot: ShootDescription): Promise<string[]>;
  /** For the Cluster annotation `generic-token-kubeconfig.secret.gardener.cloud/name`, once initialized. */
  genericTokenKubeconfigName(shoot: ShootNames): Promise<string | undefined>;
}

/** `rollOut`: deploy the API server, wait for it, and ask again. */
export type KeyProgress = 'settled' | 'rollOut';

export interface KeySwitch {
  /** Has the API server sign and encrypt with the newest keys, once all its pods accept them. */
  switchKeys(shoot: ShootDescription): Promise<WaitResult<KeyProgress>>;
  /** Also rewrites stored objects, a slice at a time, and then drops the keys that the phase does not keep. */
  reencrypt(shoot: ShootDescription): Promise<WaitResult<KeyProgress>>;
}

/** Both write in the shoot. Call them until they are done. */
export interface OldTrust {
  dropAuthorities(shoot: ShootDescription): Promise<WaitResult>;
  renewTokens(shoot: ShootDescription): Promise<WaitResult>;
}

export interface ControlPlane {
  deployService(shoot: ShootDescription): Promise<Met>;
  /** Done with the load balancer's IP address or host name. */
  checkService(shoot: ShootNames): Promise<WaitResult<string>>;
  deleteService(shoot: ShootNames): Promise<void>;
  /**
   * Writes the workload with its certificates. Awake, this also scales it up from 0. Hibernated, the
   * scheduler goes to 0 and the others stay as they are until `hibernate`.
   */
  deploy(
    shoot: ShootDescription,
    component: Component,
    adapt?: (workload: KubeObject) => KubeObject,
  ): Promise<Met>;
  /** From now on, etcd refuses to start on an empty volume. */
  guardData(shoot: ShootNames): Promise<void>;
  checkRolledOut(shoot: ShootNames, component: Component): Promise<WaitResult>;
  delete(shoot: ShootNames, component: Component): Promise<void>;
  checkDeleted(shoot: ShootNames, component: Component): Promise<WaitResult>;
  /**
   * Takes the next safe step towards hibernation: waits for nodes and pods to go, then scales down the
   * controller manager and API server, then etcd. It writes. Call it until it is done.
   */
  hibernate(shoot: ShootDescription, beforeEtcdStops?: () => Promise<void>): Promise<WaitResult>;
}

export interface KubeconfigRequest {
  /** The certificate's name becomes `gardener.cloud:admin:<user>`. */
  user: string;
  validitySeconds: number;
  /** The Shoot's `status.advertisedAddresses`. */
  addresses: AdvertisedAddress[];
}

export interface ShootAccess {
  /** Writes Secrets `gardener` and `gardener-internal`, and roles and identity if the API server runs. */
  deploy(shoot: ShootDescription): Promise<void>;
  /** A cached admin client, built from Secret `gardener-internal`. It checks neither state nor version. */
  connect(shoot: ShootNames): Promise<KubeClient>;
  /** `https://<host>`, with the Service's port unless that is 443: for advertised addresses. */
  urlOf(host: string): string;
  /** An admin kubeconfig with its key, for a Kyma's access Secret. Never return it from an activity. */
  mintKubeconfig(
    shoot: ShootNames,
    request: KubeconfigRequest,
  ): Promise<{ kubeconfig: string; expiresAt: Date }>;
  /** Changes when kubeconfigs minted earlier should be replaced: a new CA, bundle or load balancer. */
  kubeconfigRevision(shoot: ShootNames): Promise<string>;
}

export interface InsideShoot {
  checkControllerManagerActive(shoot: ShootNames): Promise<WaitResult>;
  /** Every `kube-root-ca.crt` ConfigMap holds the present bundle, and nothing else. */
  checkRootCaPublished(shoot: ShootNames): Promise<WaitResult>;
  /**
   * Deletes what the stage covers, and is done once nothing is left; call it until then. It writes.
   * What outlasts its finalizers by 5 minutes fails it with `ERR_CLEANUP_CLUSTER_RESOURCES`.
   * `skipCleanup` limits `resources` to Services, volume claims and snapshots.
   */
  clean(shoot: ShootNames, stage: CleanupStage, options?: { skipCleanup?: boolean }): Promise<WaitResult>;
}

/** Every Extension object is of the default class: reconciled after the API server, deleted before it. */
export interface Extensions {
  /**
   * Writes the target's objects and asks their extension to reconcile, unless it is already doing so. An
   * Infrastructure or DNSRecord that is ready and unchanged is asked only if `requested`, which means that
   * its `shoot.gardener.cloud/tasks` entry is present. An unmanaged domain's record is deleted.
   */
  trigger(shoot: ShootDescription, target: ExtensionTarget, options?: { requested?: boolean }): Promise<Met>;
  /** Copies the credentials of a DNS record's provider again. Other targets have none of their own. */
  renewCredentials(shoot: ShootDescription, target: ExtensionTarget): Promise<void>;
  /** Throws the extension's error, with its codes, once the trigger is older than `severeAfterMs`. */
  checkReady(shoot: ShootDescription, target: ExtensionTarget): Promise<WaitResult>;
  /** The Worker has listed its machine deployments since its trigger. Throws like `checkReady`. */
  checkMachineDeployments(shoot: ShootDescription): Promise<WaitResult>;
  infrastructureNetworks(shoot: ShootNames): Promise<Required<NetworkingStatus>>;
  /** Asks the extensions to let go of their cloud resources. A later `trigger` asks them to restore. */
  migrate(shoot: ShootNames, target: ExtensionTarget): Promise<Met>;
  /** Throws like `checkReady`. */
  checkMigrated(shoot: ShootNames, target: ExtensionTarget): Promise<WaitResult>;
  delete(shoot: ShootNames, target: ExtensionTarget): Promise<Met>;
  /** Throws like `checkReady`. */
  checkDeleted(shoot: ShootNames, target: ExtensionTarget): Promise<WaitResult>;
  /** Deletes the target's objects that the description no longer asks for. */
  deleteStale(shoot: ShootDescription, target: 'operatingSystemConfigs' | 'extensions'): Promise<Met>;
  checkStaleDeleted(
    shoot: ShootDescription,
    target: 'operatingSystemConfigs' | 'extensions',
  ): Promise<WaitResult>;
}

/** For a shoot with workers that is awake. */
export interface ShootNodes {
  /** Writes kube-proxy, CoreDNS, the `kubernetes` Service's endpoints and what `pawl join` needs. */
  deploySystemComponents(shoot: ShootDescription): Promise<void>;
  syncEndpoints(shoot: ShootDescription): Promise<void>;
  /** Approves or denies the certificate requests of machines that `pawl join` has recorded. */
  answerRequests(shoot: ShootNames): Promise<Decision[]>;
}

export interface SeedSide {
  context: SeedContext;
  namespace: SeedNamespace;
  secrets: ShootSecrets;
  keySwitch: KeySwitch;
  oldTrust: OldTrust;
  controlPlane: ControlPlane;
  access: ShootAccess;
  inside: InsideShoot;
  nodes: ShootNodes;
  extensions: Extensions;
  /**
   * Checks `APIServerAvailable`, `ControlPlaneHealthy` and, with workers, `EveryNodeReady` and
   * `SystemComponentsHealthy`, including the extensions' conditions. The shoot must be awake. If it is
   * unreachable, that is reported and not thrown.
   */
  health(shoot: ShootDescription): Promise<HealthFact[]>;
}
