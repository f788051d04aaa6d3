// Objects for releases and for users. Each name begins with its module's, so that cases can share a runtime.
import { idOf, kinds } from '../../../src/lib/kube/objects.js';

export const home = 'kyma-system';
const rbac = 'rbac.authorization.k8s.io';

export const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });
export const annotated = (object, annotations) => withMetadata(object, { annotations });

export const ownedBy = (object, { apiVersion, kind, metadata: { name, uid } }) =>
  withMetadata(object, { ownerReferences: [{ apiVersion, kind, name, uid }] });

export const namespaceOf = (name) => idOf(kinds.Namespace, name);

export const configMap = (name, namespace = home, data: object = { note: 'hello' }) => ({
  ...idOf(kinds.ConfigMap, name, namespace),
  data,
});

export const claim = (name, namespace = home) => ({
  ...idOf({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, name, namespace),
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '5Mi' } } },
});

export const volume = (name) => ({
  ...idOf({ apiVersion: 'v1', kind: 'PersistentVolume' }, name),
  spec: {
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '5Mi' },
    csi: { driver: 'stand-in.invalid', volumeHandle: name },
  },
});

const podOf = (name, tag) => ({ containers: [{ name: 'app', image: `stand-in.invalid/${name}:${tag}` }] });

export const deployment = (name, tag, { namespace = home, ...spec } = {}) => ({
  ...idOf(kinds.Deployment, name, namespace),
  spec: {
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: podOf(name, tag) },
    ...spec,
  },
});

export const job = (name, tag, spec = {}) => ({
  ...idOf({ apiVersion: 'batch/v1', kind: 'Job' }, name, home),
  spec: { template: { spec: { ...podOf(name, tag), restartPolicy: 'Never' } }, ...spec },
});

export const binding = (name, role) => ({
  ...idOf({ apiVersion: `${rbac}/v1`, kind: 'ClusterRoleBinding' }, name),
  roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role },
  subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
});

/** A kind for a module's users, other than that of its default CR. */
export function invoicesOf(module) {
  const group = `${module}.books.test`;
  const spec = { type: 'object', properties: { total: { type: 'integer' } } };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  return {
    crd: {
      ...idOf(kinds.CustomResourceDefinition, `invoices.${group}`),
      spec: {
        ...{ group, scope: 'Namespaced', names: { kind: 'Invoice', plural: 'invoices' } },
        versions: [{ name: 'v1', served: true, storage: true, schema }],
      },
    },
    invoice: (name, namespace = 'default', total: unknown = 1) => ({
      ...idOf({ apiVersion: `${group}/v1`, kind: 'Invoice' }, name, namespace),
      spec: { total },
    }),
  };
}

/** A Service, and a webhook behind it that fails closed for whatever is labelled `checked-by=<name>`. */
export function webhookOf(name, port, { operations, caBundle = undefined }) {
  const labels = { 'checked-by': name };
  const hook = {
    name: `${name}.books.test`,
    clientConfig: { service: { name, namespace: home, port }, caBundle },
    rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations }],
    objectSelector: { matchLabels: labels },
    ...{ failurePolicy: 'Fail', sideEffects: 'None', admissionReviewVersions: ['v1'] },
  };
  return {
    service: { ...idOf(kinds.Service, name, home), spec: { selector: { app: name }, ports: [{ port }] } },
    configuration: { ...idOf(kinds.ValidatingWebhookConfiguration, name), webhooks: [hook] },
    checked: (object) => withMetadata(object, { labels }),
  };
}
