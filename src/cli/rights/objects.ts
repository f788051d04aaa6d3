import type { KubeObject } from '../../lib/kube/types.js';
import { UsageError } from '../../process/flags/index.js';
import type { ServiceAccount } from './account.js';
import type { Grant } from './needed.js';

const apiGroup = 'rbac.authorization.k8s.io';
const apiVersion = `${apiGroup}/v1`;

/** A role and its binding for each entry and namespace. The names hold the account's, so no two collide. */
export function rbacObjects(grants: Grant[], account: ServiceAccount): KubeObject[] {
  const roles = new Map(grants.map((grant) => [`${grant.role} ${grant.namespace ?? '*'}`, grant]));
  return [...roles.values()].flatMap(({ role, namespace }) => {
    // kubectl would put a Role with an empty namespace into its current one.
    if (namespace !== undefined && !/^[a-z\d]([-a-z\d]{0,61}[a-z\d])?$/.test(namespace))
      throw new UsageError(`${JSON.stringify(namespace)} is not the name of a namespace`);
    const kind = namespace === undefined ? 'ClusterRole' : 'Role';
    const name = `pawl:${account.namespace}:${account.name}:${role}`;
    const metadata = { name, ...(namespace && { namespace }) };
    const rules = grants
      .filter((grant) => grant.role === role && grant.namespace === namespace)
      .map(({ rule }) => rule);
    const subjects = [{ kind: 'ServiceAccount', ...account }];
    return [
      { apiVersion, kind, metadata, rules },
      { apiVersion, kind: `${kind}Binding`, metadata, roleRef: { apiGroup, kind, name }, subjects },
    ];
  });
}
