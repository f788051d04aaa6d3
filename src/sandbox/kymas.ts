import {
  annotations,
  controlPlaneNamespace,
  kymaKinds,
  labels,
  managedBy,
} from '../operations/kyma/rules/names.js';
import type { Kyma, KymaSpec, ModuleSpec } from '../operations/kyma/rules/types.js';
import { kinds, secretData } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { asSandbox } from './kubelet/types.js';

export interface KymaOptions extends Partial<Omit<KymaSpec, 'modules'>> {
  modules?: (string | ModuleSpec)[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** Writes the Secret, named after the Kyma, through which Pawl reaches its runtime. */
export async function setAccess(client: KubeClient, kymaName: string, kubeconfig: string): Promise<void> {
  const metadata = {
    name: kymaName,
    namespace: controlPlaneNamespace,
    labels: { [labels.kymaName]: kymaName, [labels.managedBy]: managedBy.controlPlane },
  };
  await client.apply({ ...kinds.Secret, metadata, data: secretData({ config: kubeconfig }) }, asSandbox);
}

/** Writes a Kyma as a provisioner would. Its runtime ID is `<name>-id`. */
export function addKyma(client: KubeClient, name: string, options: KymaOptions = {}): Promise<Kyma> {
  const { channel = 'regular', skipMaintenanceWindows, modules } = options;
  const metadata = {
    name,
    namespace: controlPlaneNamespace,
    labels: {
      [labels.runtimeId]: `${name}-id`,
      [labels.instanceId]: `${name}-instance`,
      [labels.managedBy]: managedBy.controlPlane,
      ...options.labels,
    },
    annotations: { [annotations.domain]: `${name}.sandbox.invalid`, ...options.annotations },
  };
  const spec = {
    channel,
    skipMaintenanceWindows,
    modules: modules?.map((module) => (typeof module === 'string' ? { name: module } : module)),
  };
  return client.apply<Kyma>({ ...kymaKinds.Kyma, metadata, spec }, asSandbox);
}
