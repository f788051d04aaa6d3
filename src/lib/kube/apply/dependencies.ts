import { ApiError, UnknownKindError } from '../errors.js';
import { groupKindOf, keyOf } from '../objects.js';
import type { KubeObject } from '../types.js';
import { crdsIn, isApiService, kindsServedBy, type Crd } from './kinds.js';

interface PodSpec {
  serviceAccountName?: string;
  priorityClassName?: string;
  runtimeClassName?: string;
}

/** What the objects of one set need from each other. */
export class Dependencies {
  private readonly byKey: Map<string, KubeObject>;
  private readonly crds: Map<string, Crd>;
  private readonly aggregatedVersions: Set<string>;

  constructor(objects: readonly KubeObject[]) {
    this.byKey = new Map(objects.map((object) => [keyOf(object), object]));
    this.crds = crdsIn(objects);
    // An APIService must be named <version>.<group>.
    this.aggregatedVersions = new Set(
      objects.filter(isApiService).map(({ metadata }) => metadata.name.replace(/^([^.]*)\.(.*)$/, '$2/$1')),
    );
  }

  crdOf(object: KubeObject): Crd | undefined {
    return this.crds.get(groupKindOf(object));
  }

  /** Returns the object's CRD and namespace, if they are in the set. */
  foundationsOf(object: KubeObject): KubeObject[] {
    const namespace = this.find('v1', 'Namespace', object.metadata.namespace);
    return [this.crdOf(object), namespace].filter((found) => found !== undefined);
  }

  /** Returns the objects in the set that admission looks up for this binding or pod, such as its role. */
  prerequisitesOf(object: KubeObject): KubeObject[] {
    const { namespace } = object.metadata;
    const role = object.roleRef as { kind?: string; name?: string } | undefined;
    const roleNamespace = role?.kind === 'Role' ? namespace : undefined;
    const spec = object.spec as (PodSpec & { template?: { spec?: PodSpec } }) | undefined;
    const pod = spec?.template?.spec ?? spec;
    return [
      role && this.find('rbac.authorization.k8s.io/v1', role.kind, role.name, roleNamespace),
      pod && this.find('v1', 'ServiceAccount', pod.serviceAccountName ?? 'default', namespace),
      pod && this.find('scheduling.k8s.io/v1', 'PriorityClass', pod.priorityClassName),
      pod && this.find('node.k8s.io/v1', 'RuntimeClass', pod.runtimeClassName),
    ].flatMap((found) => found || []);
  }

  /** Whether the error is about a missing object or kind that the set is about to create. */
  explainsAbsence(object: KubeObject, error: unknown): boolean {
    if (error instanceof UnknownKindError) {
      const crd = this.crdOf(object);
      return (
        crd !== undefined && kindsServedBy(crd).some(({ apiVersion }) => apiVersion === object.apiVersion)
      );
    }
    if (!(error instanceof ApiError) || ![403, 404].includes(error.status)) return false;
    return this.prerequisitesOf(object).some(({ metadata: { name } }) =>
      [`"${name}" not found`, `with name ${name} was found`].some((text) => error.message.includes(text)),
    );
  }

  /** Whether the error means that the set's own aggregated API or conversion webhook is not running yet. */
  needsWorkload(object: KubeObject, error: unknown): boolean {
    if (this.aggregatedVersions.has(object.apiVersion)) {
      return error instanceof UnknownKindError || (error instanceof ApiError && error.status === 503);
    }
    return (
      error instanceof ApiError && error.message.includes('conversion webhook for') && !!this.crdOf(object)
    );
  }

  private find(apiVersion: string, kind = '', name = '', namespace?: string): KubeObject | undefined {
    return this.byKey.get(keyOf({ apiVersion, kind, metadata: { name, namespace } }));
  }
}
