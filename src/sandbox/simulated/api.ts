// The part of the Kubernetes API that Pawl uses on a runtime. Whatever else is asked is refused, not guessed.
import { groupOf, idOf, versionOf } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { notFound, Refusal, type SimulatedCluster } from './cluster.js';
import { mergePatch } from './fields.js';
import type { SimulatedKind } from './kinds.js';

export interface Request {
  method: string;
  path: string;
  query: URLSearchParams;
  accept: string;
  contentType: string;
  body?: unknown;
}

const route =
  /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?)?$/;

const noSuchPath = (): Refusal =>
  new Refusal(404, 'NotFound', 'the server could not find the requested resource');
const notSimulated = (what: string): Refusal =>
  new Refusal(405, 'MethodNotAllowed', `a simulated runtime has no ${what}`);

function groupList({ kinds }: SimulatedCluster): object {
  const apiVersions = [...new Map(kinds.filter(groupOf).map((kind) => [kind.apiVersion, kind])).values()];
  const groups = [...new Set(apiVersions.map(groupOf))].map((name) => {
    const versions = apiVersions
      .filter((kind) => groupOf(kind) === name)
      .map((kind) => ({ groupVersion: kind.apiVersion, version: versionOf(kind) }));
    return { name, versions, preferredVersion: versions[0] };
  });
  return { kind: 'APIGroupList', apiVersion: 'v1', groups };
}

function resourceList(groupVersion: string, served: SimulatedKind[]): object {
  const verbs = ['create', 'delete', 'get', 'list', 'patch', 'update'];
  const resources = served.map(({ plural, kind, namespaced }) => ({
    name: plural,
    singularName: kind.toLowerCase(),
    kind,
    namespaced,
    verbs,
  }));
  return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources };
}

function selects(query: URLSearchParams, { metadata }: KubeObject): boolean {
  const terms = (name: string): string[][] =>
    (query.get(name) ?? '')
      .split(',')
      .filter(Boolean)
      .map((term) => term.split('='));
  return (
    terms('labelSelector').every(
      ([key = '', value]) =>
        metadata.labels?.[key] !== undefined && (value ?? metadata.labels[key]) === metadata.labels[key],
    ) && terms('fieldSelector').every(([, name]) => name === metadata.name)
  );
}

function remove(cluster: SimulatedCluster, live: KubeObject, options: unknown): object {
  const { preconditions = {}, dryRun } = (options ?? {}) as {
    preconditions?: Partial<KubeObject['metadata']>;
    dryRun?: string[];
  };
  const broken = (['uid', 'resourceVersion'] as const).find(
    (field) => preconditions[field] && preconditions[field] !== live.metadata[field],
  );
  if (broken) {
    const name = broken === 'uid' ? 'UID' : 'ResourceVersion';
    throw new Refusal(
      409,
      'Conflict',
      `Precondition failed: ${name} in precondition does not match`,
      live.metadata.name,
    );
  }
  const held = dryRun ? undefined : cluster.delete(live);
  return held ?? { kind: 'Status', apiVersion: 'v1', status: 'Success', metadata: {} };
}

/** Returns the body of a success, or throws a `Refusal`. */
export function answer(
  cluster: SimulatedCluster,
  { method, path, query, accept, contentType, body }: Request,
): unknown {
  if (path === '/version') return { major: '1', minor: '34', gitVersion: 'v1.34.0-simulated' };
  if (path === '/readyz') return 'ok';
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] };
  if (path === '/apis') return groupList(cluster);

  const [, core, grouped, namespace, plural, encodedName, subresource] = route.exec(path) ?? [];
  const apiVersion = core ?? grouped ?? '';
  const served = cluster.kinds.filter((kind) => kind.apiVersion === apiVersion);
  if (served.length > 0 && !plural) return resourceList(apiVersion, served);
  const kind = served.find((candidate) => candidate.plural === plural);
  if (!kind) throw noSuchPath();
  if (query.has('watch')) throw notSimulated('watches');
  if (subresource && subresource !== 'status') throw notSimulated(`subresource ${subresource}`);

  const shown = (object: KubeObject): object =>
    accept.includes('as=PartialObjectMetadata')
      ? { apiVersion: 'meta.k8s.io/v1', kind: 'PartialObjectMetadata', metadata: object.metadata }
      : { ...object, apiVersion };
  if (method === 'GET' && !encodedName) {
    const items = cluster
      .list(kind)
      .filter((object) => (!namespace || object.metadata.namespace === namespace) && selects(query, object));
    return {
      apiVersion,
      kind: `${kind.kind}List`,
      metadata: { resourceVersion: cluster.resourceVersion },
      items: items.map(shown),
    };
  }

  const sent = body as KubeObject | undefined;
  const id = idOf(
    kind,
    encodedName ? decodeURIComponent(encodedName) : (sent?.metadata?.name ?? ''),
    namespace,
  );
  const { name } = id.metadata;
  const live = cluster.get(id);
  const write = (object: KubeObject | undefined, operation: 'Apply' | 'Update'): object => {
    const writer = { manager: query.get('fieldManager') ?? 'unknown', operation, subresource };
    const addressed = { ...object, ...id, metadata: { ...object?.metadata, name, namespace } };
    return shown(cluster.write(kind, addressed, writer, query.has('dryRun')));
  };

  if (method === 'POST' && live)
    throw new Refusal(409, 'AlreadyExists', `${plural} "${name}" already exists`, name);
  if (method === 'POST') return write(sent, 'Update');
  if (method === 'PATCH' && contentType.includes('apply-patch')) return write(sent, 'Apply');
  if (!live) throw notFound(kind.plural, name);
  if (method === 'GET') return shown(live);
  if (method === 'PUT') return write(sent, 'Update');
  if (method === 'DELETE') return remove(cluster, live, body);
  if (contentType.includes('application/merge-patch'))
    return write(mergePatch(live, body) as KubeObject, 'Update');
  throw notSimulated(`patches of type ${contentType}`);
}
