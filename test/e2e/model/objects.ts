// The objects that a pair of modules may ship, and those that users put among them.
import { idOf, keyOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import type { Kind, KubeObject } from '../../../src/lib/kube/types.js';
import type { Dice } from '../../chaos/dice.js';

export const pairLabel = 'model.pawl.dev/pair';
/** `user`, or `operator` for an object that a shipped one owns. Shipped objects have no such label. */
export const authorLabel = 'model.pawl.dev/author';

/** A module's name may have no digits. */
export const pairNames = ['alfa', 'bravo', 'charlie', 'delta', 'echo', 'foxtrot', 'golf', 'hotel'];

const system = 'kyma-system';
const claimKind = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
const roleKind = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' };
const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };

export const builtInKinds = [
  ...[kinds.CustomResourceDefinition, kinds.Namespace, kinds.ConfigMap, kinds.Secret, kinds.Deployment],
  ...[claimKind, roleKind],
];

export const keepAnnotations = [
  ['pawl.dev/prune', 'never'],
  ['helm.sh/resource-policy', 'keep'],
  ['kustomize.toolkit.fluxcd.io/prune', 'disabled'],
  ['argocd.argoproj.io/sync-options', 'Prune=false'],
  ['argocd.argoproj.io/sync-options', 'Delete=false'],
];

const customKind = (pair: string, kind: string) => ({ apiVersion: `${pair}.model.pawl.dev/v1`, kind });

export const kindDefinedBy = ({ spec }: KubeObject) => ({
  apiVersion: `${spec.group}/v1`,
  kind: spec.names.kind,
});

/** Whether the API server would delete `object` along with `container`. */
export const contains = (container: KubeObject, object: KubeObject) =>
  container.kind === 'Namespace'
    ? object.metadata.namespace === container.metadata.name
    : container.kind === 'CustomResourceDefinition' && container.spec.names.kind === object.kind;

function make(pair: string, kind: Kind, name: string, namespace?: string, { annotations, ...body } = {}) {
  const id = idOf(kind, name, namespace);
  return { ...id, metadata: { ...id.metadata, labels: { [pairLabel]: pair }, annotations }, ...body };
}

function crd(pair: string, kind: string, scope: string, more: object) {
  const [group, plural] = [`${pair}.model.pawl.dev`, `${kind.toLowerCase()}s`];
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  const versions = [{ name: 'v1', served: true, storage: true, schema }];
  const spec = { group, scope, names: { kind, plural }, versions };
  return make(pair, kinds.CustomResourceDefinition, `${plural}.${group}`, undefined, { ...more, spec });
}

function deployment(pair: string, value: string) {
  const labels = { app: `${pair}-operator` };
  const containers = [{ name: 'manager', image: `stand-in.invalid/${pair}:${value}` }];
  const spec = {
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers } },
  };
  return make(pair, kinds.Deployment, labels.app, system, { spec });
}

/** Every object that the pair may ship. The value names a key too, so a change of it must remove a field. */
function pool(pair: string, value: string): KubeObject[] {
  const annotations = { 'model.pawl.dev/value': value };
  const data = { [value]: 'shipped' };
  const keep = keepAnnotations[pairNames.indexOf(pair) % keepAnnotations.length];
  return [
    crd(pair, 'Widget', 'Namespaced', { annotations }),
    crd(pair, 'Gadget', 'Cluster', {}),
    make(pair, kinds.Namespace, pair, undefined, { annotations }),
    make(pair, kinds.ConfigMap, 'settings', pair, { data }),
    make(pair, claimKind, 'data', pair, { spec: claimSpec }),
    make(pair, claimKind, `${pair}-data`, system, { annotations, spec: claimSpec }),
    make(pair, claimKind, `${pair}-scratch`, system, {
      annotations: { 'pawl.dev/prune': 'always' },
      spec: claimSpec,
    }),
    make(pair, kinds.ConfigMap, `${pair}-kept`, system, { annotations: Object.fromEntries([keep]), data }),
    make(pair, kinds.Secret, `${pair}-secret`, system, { data: secretData(data) }),
    make(pair, roleKind, `${pair}-role`, undefined, { annotations }),
    make(pair, customKind(pair, 'Widget'), 'shipped', system, { data }),
    deployment(pair, value),
  ];
}

export interface Release {
  /** The version is `<major>.0.0`. */
  major: number;
  /** The server refuses one of a `refused` release's objects. */
  quality: 'good' | 'refused' | 'empty';
  objects: KubeObject[];
}

/** Every release that is not empty ships this, so the runtime tells which version it runs. */
export const markerOf = (pair: string, module: string, major = 0) =>
  make(pair, kinds.ConfigMap, `${module}-version`, system, { data: { major: String(major) } });

export const among = (objects: KubeObject[], object: KubeObject) =>
  objects.find((other) => keyOf(other) === keyOf(object));

/** Leaves out whatever lacks its CRD or its namespace. */
export function selfContained(pair: string, objects: KubeObject[]) {
  const absent = pool(pair, 'any').filter((object) => !among(objects, object));
  return objects.filter((object) => !absent.some((container) => contains(container, object)));
}

/** Drops, changes and adds some objects. It adds none of `taken`, unless it is to share them. */
export function evolve(dice: Dice, pair: string, major: number, from: KubeObject[], taken: KubeObject[]) {
  const objects = pool(pair, `v${major}`).flatMap((fresh) => {
    const old = among(from, fresh);
    if (old) return dice.chance(0.3) ? [] : dice.chance(0.4) ? fresh : old;
    // CRDs, the namespace and their contents are what the rules are most about.
    const isFavoured = fresh.metadata.namespace !== system && fresh.kind !== 'ClusterRole';
    return dice.chance(among(taken, fresh) ? 0.03 : isFavoured ? 0.55 : 0.25) ? fresh : [];
  });
  return selfContained(pair, objects);
}

/** Its key is invalid. It may be in a namespace that the same release creates. */
export function invalidObject(dice: Dice, pair: string, beside: KubeObject[]) {
  const namespace = beside.some(({ kind }) => kind === 'Namespace') ? dice.pick([pair, system]) : system;
  return make(pair, kinds.ConfigMap, `${pair}-invalid`, namespace, { data: { 'no spaces': 'here' } });
}

function by(author: string, object: KubeObject, metadata?: object): KubeObject {
  const labels = { ...object.metadata.labels, [authorLabel]: author };
  return { ...object, metadata: { ...object.metadata, labels, ...metadata } };
}

/** What a user could create in the CRDs and the namespace that exist. */
export function usersOptions(pair: string, name: string, live: KubeObject[]) {
  const options = [
    make(pair, customKind(pair, 'Widget'), name, 'default'),
    make(pair, customKind(pair, 'Widget'), name, pair),
    make(pair, customKind(pair, 'Gadget'), name),
    make(pair, kinds.ConfigMap, name, pair),
    make(pair, claimKind, name, pair, { spec: claimSpec }),
  ];
  return selfContained(pair, [...live, ...options])
    .filter((object) => options.includes(object))
    .map((object) => by('user', object));
}

/** It goes with its owner, so it is no reason to keep its namespace. */
export function dependentOf(pair: string, name: string, { apiVersion, kind, metadata }: KubeObject) {
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  return by('operator', make(pair, kinds.ConfigMap, name, metadata.namespace), { ownerReferences });
}
