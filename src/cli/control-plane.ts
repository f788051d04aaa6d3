import { Option } from 'commander';
import { ambientAccess } from '../lib/kube/access.js';
import { connect } from '../lib/kube/client.js';
import type { KubeClient } from '../lib/kube/types.js';

export interface ClusterOptions {
  kubeconfig?: string;
}

export const kubeconfigOption = (): Option =>
  new Option('--kubeconfig <file>', 'the control plane (default: KUBECONFIG, the pod, then ~/.kube/config)');

export const openControlPlane = ({ kubeconfig }: ClusterOptions): KubeClient =>
  connect(ambientAccess(kubeconfig));

/** For a command that can do without the control plane. It is opened once, when first asked for. */
export function lazyControlPlane(options: ClusterOptions): () => Promise<KubeClient> {
  let opened: KubeClient | undefined;
  return async () => (opened ??= openControlPlane(options));
}
