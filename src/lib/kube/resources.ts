import { PawlError } from '../errors.js';
import { isRecord, parseJson } from '../json.js';
import { Discovery } from './discovery.js';
import { ApiError, UnknownKindError } from './errors.js';
import { sizeOf } from './http/budget.js';
import { bodyOf, errorOf, notKubernetes, statusIn, type Call } from './http/replies.js';
import type { Transport } from './http/transport.js';
import { acceptFor, collectionPath, selectorsOf, withQuery } from './paths.js';
import type { Kind, KubeObject, ListOptions, ServedKind } from './types.js';
import { pause, unlessAborted } from '../timing.js';

const pageSize = 500;
const maxListRestarts = 3;
const maxRediscoveries = 3;

interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[] | null;
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/** Sets the kind, because list items have none and metadata-only responses say `PartialObjectMetadata`. */
export const withKind = <T extends KubeObject>(object: T, { apiVersion, kind }: Kind): T =>
  Object.assign(object, { apiVersion, kind });

/** Makes API calls for a kind, using discovery to find its path. */
export class Resources {
  readonly discovery: Discovery;

  constructor(private readonly transport: Transport) {
    this.discovery = new Discovery(transport);
  }

  /** Rediscovers the kind after a 404 that names no object, because its CRD may be gone or redefined. */
  async call<T>(
    kind: Kind,
    signal: AbortSignal | undefined,
    build: (served: ServedKind) => Call,
  ): Promise<T> {
    for (let attempt = 0; ; attempt++) {
      const call = { ...build(await this.resolve(kind, signal, attempt === 0 ? Infinity : 0)), signal };
      const reply = await this.transport.send(call);
      if (reply.status === 404 && !statusIn(reply)?.details?.name && attempt < maxRediscoveries) {
        // Discovery lags a moment behind a deleted CRD.
        await pause(attempt * 150, signal);
        continue;
      }
      const body = bodyOf<T>(call, reply);
      if (!isRecord(body) || !(body.metadata ?? statusIn(reply)))
        throw notKubernetes(call.subject, reply.status);
      return body;
    }
  }

  /** Lists one consistent snapshot. If the snapshot expires between pages, the list starts again. */
  async list<T extends KubeObject, Kept>(
    kind: Kind,
    options: ListOptions,
    signal: AbortSignal | undefined,
    keep: (whole: T) => Kept,
  ): Promise<{ items: Kept[]; resourceVersion: string }> {
    const { cached, until } = options;
    const query = {
      ...selectorsOf(options),
      ...(cached
        ? { resourceVersion: cached.since ?? '0', resourceVersionMatch: 'NotOlderThan' }
        : { limit: pageSize }),
    };
    const subject = `list of ${kind.kind}${options.namespace ? ` in ${options.namespace}` : ''}`;
    const { limits, budget } = this.transport;
    const share = budget.share(subject);
    let items: Kept[] = [];
    const forget = (): void => {
      items = [];
      share.release();
    };
    let token: string | undefined;
    try {
      for (let pages = 0, restarts = 0; pages < limits.pages; pages++) {
        const page = await this.call<Page<T>>(kind, signal, (served) => ({
          subject,
          path: withQuery(collectionPath(served, options.namespace), { ...query, continue: token }),
          accept: acceptFor(options.metadataOnly, 'List'),
        })).catch((error: unknown): undefined => {
          const expired = token !== undefined && error instanceof ApiError && error.status === 410;
          if (!expired || restarts++ === maxListRestarts) throw error;
        });
        if (!page || until) forget();
        token = page?.metadata?.continue;
        if (!page) continue;
        const objects = objectsOf(page, subject).map((item) => withKind(item, kind));
        for (const object of objects) {
          const kept = keep(object);
          share.take(sizeOf(kept));
          items.push(kept);
        }
        if ((await until?.(objects)) || !token)
          return { items, resourceVersion: page.metadata.resourceVersion };
      }
      throw new PawlError('LimitExceeded', `${subject}: it has more than ${limits.pages} pages`);
    } finally {
      share.release();
    }
  }

  /** Makes one watch request. The server must end it well within `silenceMs`, so silence is a fault. */
  async follow<T extends KubeObject>(
    kind: Kind,
    options: ListOptions & { resourceVersion: string; silenceMs: number; signal: AbortSignal },
    onEvent: (event: WatchEvent<T>) => void,
  ): Promise<void> {
    const { resourceVersion, silenceMs, signal } = options;
    const call = {
      subject: `watch of ${kind.kind}`,
      path: withQuery(collectionPath(await this.resolve(kind, signal, Infinity), options.namespace), {
        ...selectorsOf(options),
        watch: true,
        allowWatchBookmarks: true,
        resourceVersion,
        timeoutSeconds: Math.max(1, Math.floor((silenceMs / 1000) * (0.5 + Math.random() * 0.2))),
      }),
      accept: acceptFor(options.metadataOnly),
      signal,
    };
    await this.transport.stream(call, silenceMs, (line) => {
      const { type, object } = eventOf(call, line);
      if (type === 'ERROR')
        throw errorOf(call, { status: Number(object.code ?? 500), headers: {}, body: object });
      onEvent({ type, object: withKind(object, kind) } as WatchEvent<T>);
    });
  }

  private async resolve(kind: Kind, signal: AbortSignal | undefined, maxAgeMs: number): Promise<ServedKind> {
    signal?.throwIfAborted();
    const served = await unlessAborted(this.discovery.find(kind, maxAgeMs), signal);
    if (!served) throw new UnknownKindError(kind.apiVersion, kind.kind);
    return served;
  }
}

function objectsOf<T>({ metadata, items }: Page<T>, subject: string): T[] {
  const isObject = (item: unknown): boolean => isRecord(item) && isRecord(item.metadata);
  if (metadata && (items === null || (Array.isArray(items) && items.every(isObject)))) return items ?? [];
  throw notKubernetes(subject, 200);
}

function eventOf(call: Call, line: string): { type: string; object: KubeObject } {
  try {
    const event = parseJson(line) as { type: string; object: KubeObject };
    if (event.type === 'ERROR' ? event.object : event.object.metadata) return event;
  } catch {
    // The parser's error is dropped, because it would quote a line that may hold a secret.
  }
  throw notKubernetes(call.subject, 200);
}
