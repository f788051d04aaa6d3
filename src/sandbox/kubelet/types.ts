import { kinds } from '../../lib/kube/objects.js';
import type { Condition, KubeClient, KubeObject, ObjectMeta } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';

/** The field manager of everything that stand-ins and seeding write. */
export const asSandbox = { manager: 'pawl-sandbox' };

const { Deployment, ReplicaSet, StatefulSet, DaemonSet, Job } = kinds;
export const workloadKinds = { Deployment, ReplicaSet, StatefulSet, DaemonSet, Job };

/** On a Deployment, and on the ReplicaSet of each of its templates. */
export const revisionAnnotation = 'deployment.kubernetes.io/revision';

/** On each pod of a StatefulSet. */
export const podNameLabel = 'statefulset.kubernetes.io/pod-name';

/** Annotations that make a stand-in misbehave. */
export const faults = {
  /** On a pod template: the seconds that its pods take to become ready. */
  readyAfter: 'sandbox.pawl.dev/ready-after-seconds',
  /** On a pod template: the seconds that a deleted pod takes to exit. */
  exitAfter: 'sandbox.pawl.dev/exit-after-seconds',
  /** On a workload itself, or on one pod: it crashes for as long as this is `true`. */
  crash: 'sandbox.pawl.dev/crash',
  /** On a pod: `true` leaves its status to you. */
  manual: 'sandbox.pawl.dev/manual',
  /** On a module's custom resource: the operator keeps its finalizer for as long as this is `true`. */
  hold: 'sandbox.pawl.dev/hold',
} as const;

export interface KeyRef {
  name: string;
  key: string;
  optional?: boolean;
}

export interface Container {
  name: string;
  image?: string;
  command?: string[];
  args?: string[];
  env?: {
    name: string;
    value?: string;
    valueFrom?: { secretKeyRef?: KeyRef; configMapKeyRef?: KeyRef; fieldRef?: { fieldPath: string } };
  }[];
  ports?: { name?: string; containerPort: number }[];
  volumeMounts?: { name: string; mountPath: string; subPath?: string }[];
  [field: string]: unknown;
}

export interface Projection {
  name?: string;
  secretName?: string;
  items?: { key: string; path: string }[];
  optional?: boolean;
}

export interface VolumeSource {
  secret?: Projection;
  configMap?: Projection;
}

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  nodeName?: string;
  restartPolicy?: string;
  volumes?: (VolumeSource & {
    name: string;
    projected?: { sources?: VolumeSource[] };
    [field: string]: unknown;
  })[];
  [field: string]: unknown;
}

export interface ContainerStatus {
  name: string;
  image?: string;
  imageID: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState: ContainerState;
}

export interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; message?: string; startedAt: string; finishedAt: string };
}

export interface PodStatus {
  phase?: string;
  startTime?: string;
  conditions?: Condition[];
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
}

export interface Pod extends KubeObject {
  metadata: ObjectMeta & { deletionGracePeriodSeconds?: number };
  spec: PodSpec;
  status?: PodStatus;
}

/** A Deployment, StatefulSet, DaemonSet or Job. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    template: {
      metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
      spec: PodSpec;
    };
    [field: string]: unknown;
  };
  status?: { conditions?: Condition[]; [field: string]: unknown };
}

/** One port of a Service that selects the pod. No proxy runs, so a pod listens on `address:port` itself. */
export interface ServicePort {
  /** The Service's name. */
  name: string;
  address: string;
  port: number;
  portName?: string;
  /** The container's port, with a name already looked up. */
  targetPort: number;
}

export interface PodContext {
  clusterName: string;
  client: KubeClient;
  /** Of its spec, it has only the template that this pod was made from. */
  workload: Workload;
  pod: PodSpec;
  /** The first container's variables. */
  env: Record<string, string>;
  /** The first container's files from Secrets and ConfigMaps, by their path in the container. */
  files: Record<string, Buffer>;
  /** The same files as they are now. A kubelet updates them under a running pod. */
  readFiles(): Promise<Record<string, Buffer>>;
  services: ServicePort[];
  /** A folder named after the workload. It exists, and outlives restarts and the workload itself. */
  dir: string;
  /** Aborts when the pod must stop, which may be before `start` has resolved. */
  signal: AbortSignal;
  log: Logger;
}

export interface RunningPod {
  stop(): Promise<void> | void;
  /** Settles if the pod dies by itself. It is then stopped and started again. */
  exited?: Promise<unknown>;
}

/**
 * Plays the container of the workloads that it matches, as one instance however many replicas they want.
 * A changed template or Service restarts it. A failed start shows as CrashLoopBackOff, and is tried again.
 */
export interface PodRunner {
  matches(workload: Workload): boolean;
  /** Each pod of a StatefulSet gets an instance of its own. */
  playsEachMember?: boolean;
  /** Whatever may fail or wait before `start` and needs no address. The old pod serves meanwhile. */
  prepare?(context: PodContext): Promise<unknown>;
  /** The pod is ready once this resolves. */
  start(context: PodContext): Promise<RunningPod>;
}

/** What a container is doing. `starting` has yet to pass its startup probe, and `exiting` was told to stop. */
export type Activity =
  | { is: 'starting' | 'ready' | 'exiting' }
  | { is: 'waiting'; reason: string; message?: string }
  | { is: 'crashing'; message?: string }
  | { is: 'exited'; exitCode: number };
