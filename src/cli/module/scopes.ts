// Which kinds have a namespace, as far as can be told without a cluster.
import type { Crd } from '../../lib/kube/apply/kinds.js';
import { groupKindOf, groupOf } from '../../lib/kube/objects.js';
import type { Kind } from '../../lib/kube/types.js';

const builtInGroup =
  /^(|apps|batch|autoscaling|policy|(rbac\.authorization|networking|storage|scheduling|node|coordination|discovery|admissionregistration|apiextensions|apiregistration|flowcontrol\.apiserver)\.k8s\.io)$/;

const clusterScoped = new RegExp(
  `^(${[
    'Namespace|Node|PersistentVolume|ClusterRole(Binding)?|CustomResourceDefinition|APIService',
    '(Validating|Mutating)(WebhookConfiguration|AdmissionPolicy(Binding)?)',
    '(Storage|VolumeAttributes|Priority|Runtime|Ingress)Class|CSIDriver|CSINode|VolumeAttachment',
    'ServiceCIDR|IPAddress|FlowSchema|PriorityLevelConfiguration',
  ].join('|')})$`,
);

/** Undefined for a kind that neither Kubernetes nor these CRDs define. */
export function isNamespaced(kind: Kind, crds: Map<string, Crd>): boolean | undefined {
  const crd = crds.get(groupKindOf(kind));
  if (crd) return crd.spec?.scope !== 'Cluster';
  return builtInGroup.test(groupOf(kind)) ? !clusterScoped.test(kind.kind) : undefined;
}
