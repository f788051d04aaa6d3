import type { Condition, Kind, KubeObject } from '../types.js';
import { isKind, kinds } from '../objects.js';
import type { LabelSelector } from '../selector.js';

const workloadKinds = [kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.Job];

export const isWorkload = (object: Kind): boolean => workloadKinds.some((kind) => isKind(object, kind));

/** A Deployment, StatefulSet, DaemonSet or Job. */
export interface Workload extends KubeObject {
  spec?: {
    replicas?: number;
    paused?: boolean;
    suspend?: boolean;
    ttlSecondsAfterFinished?: number | null;
    selector?: LabelSelector;
    template?: unknown;
    ordinals?: { start?: number };
    updateStrategy?: { type?: string; rollingUpdate?: { partition?: number } };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    readyReplicas?: number;
    availableReplicas?: number;
    updateRevision?: string;
    desiredNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberAvailable?: number;
    conditions?: Condition[];
  };
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: object;
  terminated?: { reason?: string; exitCode?: number; message?: string };
}

export interface ContainerStatus {
  image?: string;
  name?: string;
  restartCount?: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface NodeAffinity {
  requiredDuringSchedulingIgnoredDuringExecution?: {
    nodeSelectorTerms?: { matchFields?: { values?: string[] }[] }[];
  };
}

export interface Pod extends KubeObject {
  spec?: {
    nodeName?: string;
    affinity?: { nodeAffinity?: NodeAffinity };
    containers?: { name: string; image?: string }[];
    initContainers?: { name: string; image?: string }[];
  };
  status?: {
    phase?: string;
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

/** The pods of a workload whose replica counts fall short. */
export interface Pods {
  /** The pods that were created from the workload's current template. */
  current: Pod[];
  outdated: Pod[];
  /** Those of a DaemonSet's nodes that are not Ready. */
  downNodes: string[];
}

/** Why something is not Ready. */
export interface Unready {
  message: string;
  /** The message names something that is wrong, and not only work in progress. */
  troubled?: boolean;
  /** When it began to fail, in epoch milliseconds. Zero means that Kubernetes itself has given up on it. */
  failingSince?: number;
  /** True if the only cause is a node that is down. */
  nodeDown?: boolean;
}
