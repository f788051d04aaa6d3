// Names from the control plane. A failed or slow read offers nothing, so that a prompt never hangs on it.
import { homedir } from 'node:os';
import { type OperationKind, workflowIdOf } from '../../engine/operation.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { within } from '../../lib/timing.js';
import { controlPlaneNamespace, kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import type { ModuleReleaseMeta } from '../../operations/kyma/rules/types.js';
import { openControlPlane } from '../control-plane.js';
import { listNames } from '../fleet/short-names.js';

export type Wanted = 'modules' | 'any' | OperationKind[];

const patienceMs = 3000;

async function moduleNames(client: KubeClient): Promise<string[]> {
  const namespace = controlPlaneNamespace;
  const [metas, templates] = await Promise.all([
    client.list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, { namespace }),
    client.list(kymaKinds.ModuleTemplate, { namespace, metadataOnly: true }),
  ]);
  return [
    ...metas.map(({ spec }) => spec.moduleName),
    ...templates.flatMap(({ metadata }) => metadata.labels?.[labels.moduleName] ?? []),
  ];
}

/** Each object once: by its short name if that fits what was typed, else by its full one. */
async function objectNames(
  client: KubeClient,
  kinds: OperationKind[] | undefined,
  typed: string,
): Promise<string[]> {
  const { refs } = await listNames(client, kinds);
  return refs.map((ref) => (ref.name.startsWith(typed) ? ref.name : workflowIdOf(ref)));
}

export function namesFor(wanted: Wanted, typed: string, kubeconfig: string | undefined): Promise<string[]> {
  const read = async (): Promise<string[]> => {
    const client = openControlPlane({ kubeconfig: kubeconfig?.replace(/^~(?=\/)/, homedir) });
    return wanted === 'modules'
      ? moduleNames(client)
      : objectNames(client, wanted === 'any' ? undefined : wanted, typed);
  };
  return within(
    patienceMs,
    read().catch(() => []),
    () => [],
  );
}
