import { ignoreAbsent, isConflict, UnreachableError } from './errors.js';
import { forwardedPort, upgradeHeaders } from './http/port-forward.js';
import { bodyOf, type Call } from './http/replies.js';
import { clientDefaults, Transport } from './http/transport.js';
import { describe } from './objects.js';
import { acceptFor, collectionPath, objectPath, withQuery } from './paths.js';
import { Resources, withKind } from './resources.js';
import type {
  ClientOptions,
  ClusterAccess,
  DeleteOptions,
  Keeping,
  Kind,
  KubeClient,
  KubeObject,
  ListOptions,
  ObjectId,
  RawRequest,
  ReadOptions,
  Watched,
  WatchOptions,
  WriteOptions,
} from './types.js';
import { unlessAborted } from '../timing.js';
import { Watch } from './watch.js';

export interface ClosableClient extends KubeClient {
  /** Ends the watches, lets requests under way finish, and closes the connections. */
  close(): Promise<void>;
}

/** A request finds out by itself that a kind has gone. One who only asks gets an answer this recent. */
const discoverMaxAgeMs = 2_000;

/** Opens no connection until the first call. */
export function connect(access: ClusterAccess, options: ClientOptions = {}): ClosableClient {
  const transport = new Transport(access, options);
  const resources = new Resources(transport);
  const closed = new AbortController();
  const signal = (): AbortSignal | undefined => options.signal?.();

  function write<T>(
    id: ObjectId,
    { manager, dryRun, strict, subresource, timeoutMs }: WriteOptions,
    { force, ...call }: Pick<Call, 'method' | 'body' | 'contentType'> & { force?: true },
  ): Promise<T> {
    const query = {
      fieldManager: manager,
      force,
      dryRun: dryRun ? 'All' : undefined,
      fieldValidation: strict ? 'Strict' : undefined,
    };
    return resources.call<T>(id, signal(), (served) => {
      const path =
        call.method === 'POST' && !subresource
          ? collectionPath(served, id.metadata.namespace || 'default')
          : objectPath(served, id.metadata, subresource);
      const dropNamespace = call.body === id && !served.namespaced;
      const body = dropNamespace ? { ...id, metadata: { ...id.metadata, namespace: undefined } } : call.body;
      return { ...call, body, timeoutMs, subject: describe(id), path: withQuery(path, query) };
    });
  }

  async function get<T extends KubeObject>(
    id: ObjectId,
    { metadataOnly, cached }: ReadOptions = {},
  ): Promise<T | undefined> {
    const object = await resources
      .call<T>(id, signal(), (served) => ({
        subject: describe(id),
        path: withQuery(objectPath(served, id.metadata), {
          resourceVersion: cached && (cached.since ?? '0'),
        }),
        accept: acceptFor(metadataOnly),
      }))
      .catch(ignoreAbsent);
    return object && withKind(object, id);
  }

  async function remove(
    id: ObjectId,
    { uid, resourceVersion, propagation = 'Background', dryRun }: DeleteOptions = {},
  ): Promise<'gone' | 'deleting'> {
    try {
      const answer = await resources.call<Partial<KubeObject>>(id, signal(), (served) => ({
        subject: describe(id),
        method: 'DELETE',
        path: objectPath(served, id.metadata),
        body: {
          propagationPolicy: propagation,
          preconditions: { uid, resourceVersion },
          dryRun: dryRun ? ['All'] : undefined,
        },
      }));
      return answer.metadata?.deletionTimestamp ? 'deleting' : 'gone';
    } catch (error) {
      const replaced =
        uid && isConflict(error) && (await get(id, { metadataOnly: true }))?.metadata.uid !== uid;
      if (!replaced) ignoreAbsent(error);
      return 'gone';
    }
  }

  /** Discovery is shared, so one caller's cancellation ends only that caller's wait. */
  async function discovered<T>(find: () => Promise<T>): Promise<T> {
    signal()?.throwIfAborted();
    return unlessAborted(find(), signal());
  }

  return {
    get,
    delete: remove,
    list: async <T extends KubeObject>(
      kind: Kind,
      { keep = (whole) => whole, ...rest }: ListOptions & Keeping<T> = {},
    ) => (await resources.list(kind, rest, signal(), keep)).items,
    apply: (body, writeOptions) =>
      write(body, writeOptions, {
        method: 'PATCH',
        contentType: 'application/apply-patch+yaml',
        body,
        force: true,
      }),
    create: (body, writeOptions) => write(body, writeOptions, { method: 'POST', body }),
    replace: (body, writeOptions) => write(body, writeOptions, { method: 'PUT', body }),
    patch: (id, body, writeOptions) =>
      write(id, writeOptions, {
        method: 'PATCH',
        contentType: `application/${Array.isArray(body) ? 'json' : 'merge'}-patch+json`,
        body,
      }),
    watch: <T extends KubeObject>(kind: Kind, watchOptions: WatchOptions<T>): Watched<T> =>
      new Watch(resources, kind, watchOptions, {
        silenceMs: options.watchSilenceMs ?? clientDefaults.watchSilenceMs,
        maxBytes: transport.limits.bytes,
        closed: closed.signal,
      }),
    discover: (kind, { maxAgeMs = discoverMaxAgeMs } = {}) =>
      discovered(() => resources.discovery.find(kind, maxAgeMs)),
    discoverAnyVersion: (group, kind) =>
      discovered(() => resources.discovery.findAnyVersion(group, kind, discoverMaxAgeMs)),
    discoverAll: () => discovered(() => resources.discovery.all()),
    async request<T>(request: RawRequest): Promise<T> {
      const subject = `${request.method ?? 'GET'} ${request.path.split('?')[0]}`;
      const call = { ...request, subject, accept: 'application/json, */*', signal: signal() };
      return bodyOf<T>(call, await transport.send(call));
    },
    async portForward(pod, port) {
      const { namespace, name } = pod.metadata;
      const path = `/api/v1/namespaces/${namespace}/pods/${name}/portforward?ports=${port}`;
      const call = { path, subject: `port ${port} of ${describe(pod)}`, signal: signal() };
      return forwardedPort(await transport.upgrade(call, upgradeHeaders()));
    },
    async close() {
      closed.abort(new UnreachableError('the client is closed'));
      await transport.close();
    },
  };
}

/** A kind that is not served has no objects. */
export const listServed = async <T extends KubeObject = KubeObject>(
  client: KubeClient,
  kind: Kind,
  options?: ListOptions,
): Promise<T[]> => (await client.list<T>(kind, options).catch(ignoreAbsent)) ?? [];
