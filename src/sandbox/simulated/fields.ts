// Field ownership as server-side apply keeps it. A real server reads lists' keys and which parts are atomic
// from each kind's schema; this goes by field names, which is right for the kinds that Pawl writes.
import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../lib/json.js';

type Json = Record<string, unknown>;

/** Values by path. A path is its `fieldsV1` segments, joined by line breaks. */
export type Leaves = Map<string, unknown>;

const byName = ['containers', 'initContainers', 'env', 'volumes', 'imagePullSecrets', 'webhooks', 'modules'];
const atomic = /^(selector|(pod|namespace|object|node)Selector|roleRef|(field|secretKey|configMapKey)Ref)$/;
const itemMarker = '.';

function itemKey(list: string, item: unknown): string | undefined {
  if (list === 'finalizers') return `v:${JSON.stringify(item)}`;
  if (!isRecord(item)) return undefined;
  const { name, mountPath, containerPort, port, protocol = 'TCP', uid } = item;
  const keys: Record<string, Json> = {
    volumeMounts: { mountPath },
    ports: containerPort ? { containerPort, protocol } : { port, protocol },
    ownerReferences: { uid },
  };
  const key = byName.includes(list) ? { name } : keys[list];
  return key && `k:${JSON.stringify(key)}`;
}

export function flatten(object: Json, prefix = '', leaves: Leaves = new Map()): Leaves {
  for (const [name, value] of Object.entries(object)) {
    const path = `${prefix}f:${name}`;
    const keys = Array.isArray(value) ? value.map((item) => itemKey(name, item)) : [];
    if (Array.isArray(value) && keys.length > 0 && keys.every(Boolean)) {
      value.forEach((item: unknown, index) => {
        if (!isRecord(item)) return leaves.set(`${path}\n${keys[index]}`, item);
        leaves.set(`${path}\n${keys[index]}\n${itemMarker}`, true);
        return flatten(item, `${path}\n${keys[index]}\n`, leaves);
      });
    } else if (isRecord(value) && Object.keys(value).length > 0 && !atomic.test(name)) {
      flatten(value, `${path}\n`, leaves);
    } else if (value !== undefined && value !== null) {
      leaves.set(path, value);
    }
  }
  return leaves;
}

/** The paths as a tree, with `leaf` at the end of each. */
function treeOf(paths: Iterable<string>, leaf: (path: string) => Json): Json {
  const tree: Json = {};
  for (const path of paths) {
    const node = path.split('\n').reduce((parent, segment) => (parent[segment] ??= {}) as Json, tree);
    Object.assign(node, leaf(path));
  }
  return tree;
}

export function unflatten(leaves: Leaves): Json {
  const valueOf = (node: Json): unknown => {
    const children = Object.entries(node).filter(
      ([segment]) => segment !== itemMarker && segment !== 'value',
    );
    if (children.length === 0) return node.value ?? {};
    if (!children[0]?.[0].startsWith('f:')) return children.map(([, child]) => valueOf(child as Json));
    return Object.fromEntries(children.map(([segment, child]) => [segment.slice(2), valueOf(child as Json)]));
  };
  return valueOf(treeOf(leaves.keys(), (path) => ({ value: leaves.get(path) }))) as Json;
}

export const fieldsV1Of = (paths: Iterable<string>): Json => treeOf(paths, () => ({}));

export function pathsOf(fieldsV1: Json, prefix = ''): string[] {
  return Object.entries(fieldsV1).flatMap(([segment, child]) =>
    Object.keys(child as Json).length > 0
      ? pathsOf(child as Json, `${prefix}${segment}\n`)
      : [prefix + segment],
  );
}

export const changedPaths = (before: Leaves, after: Leaves): Set<string> =>
  new Set(
    [...before.keys(), ...after.keys()].filter(
      (path) => !isDeepStrictEqual(before.get(path), after.get(path)),
    ),
  );

export function mergePatch(target: unknown, patch: unknown): unknown {
  if (!isRecord(patch)) return patch;
  const merged: Json = isRecord(target) ? { ...target } : {};
  for (const [name, value] of Object.entries(patch)) {
    if (value === null) delete merged[name];
    else merged[name] = mergePatch(merged[name], value);
  }
  return merged;
}
