import { mapLimited } from '../concurrency.js';
import { PawlError } from '../errors.js';
import { overBudget, sizeOf } from './http/budget.js';
import { bodyOf, notKubernetes, statusIn, type Call, type Reply } from './http/replies.js';
import type { Transport } from './http/transport.js';
import { groupVersionPath } from './paths.js';
import type { Kind, ServedKind } from './types.js';

interface ResourceList {
  kind?: string;
  resources?: { name: string; kind: string; namespaced: boolean; verbs?: string[] | null }[] | null;
}

interface Discovered {
  served: ServedKind;
  verbs: string[];
}

/** They are often down, and store nothing. */
const metricsGroups = ['metrics.k8s.io', 'custom.metrics.k8s.io', 'external.metrics.k8s.io'];
const concurrentLoads = 8;
const maxGroupVersions = 5_000;
/** The cache may hold this part of the client's budget, on top of it. */
const cacheShare = 1 / 8;

interface GroupList {
  kind?: string;
  groups?: {
    name: string;
    versions: { groupVersion: string }[];
    preferredVersion?: { groupVersion: string };
  }[];
}

/** A document that is loaded once for all who want it. A failure is not kept. */
class Cached<T> {
  private latest: { startedAt: number; value: Promise<T> } | undefined;

  constructor(private readonly load: () => Promise<T>) {}

  /** A copy that was asked for at `time` or later. */
  async since(time: number): Promise<T> {
    // Lets all callers of this tick note their time before a load starts, so that they can share it.
    await Promise.resolve();
    if (!this.latest || this.latest.startedAt < time) {
      const entry = { startedAt: performance.now(), value: this.load() };
      this.latest = entry;
      entry.value.catch(() => {
        if (this.latest === entry) this.latest = undefined;
      });
    }
    return this.latest.value;
  }
}

/** Which kinds a server has. A hit may come from the cache; a miss is always checked with the server. */
export class Discovery {
  private readonly versions = new Map<string, Cached<Discovered[]>>();
  private readonly groups = new Cached(() => this.loadGroups());
  private readonly sizes = new Map<string, number>();

  constructor(private readonly transport: Transport) {}

  async find({ apiVersion, kind }: Kind, maxAgeMs = Infinity): Promise<ServedKind | undefined> {
    const asked = performance.now();
    const lookUp = async (time: number): Promise<ServedKind | undefined> =>
      (await this.kindsOf(apiVersion, time)).find(({ served }) => served.kind === kind)?.served;
    return (await lookUp(asked - maxAgeMs)) ?? lookUp(asked);
  }

  async findAnyVersion(group: string, kind: string, maxAgeMs: number): Promise<ServedKind | undefined> {
    if (group === '') return this.find({ apiVersion: 'v1', kind }, maxAgeMs);
    const asked = performance.now();
    const tried = new Set<string>();
    for (const time of [asked - maxAgeMs, asked]) {
      for (const apiVersion of (await this.groups.since(time)).get(group) ?? []) {
        const served = tried.has(apiVersion) ? undefined : await this.find({ apiVersion, kind }, maxAgeMs);
        if (served) return served;
        tried.add(apiVersion);
      }
    }
    return undefined;
  }

  /** A group's versions need not have the same kinds, so each is read. */
  async all(): Promise<ServedKind[]> {
    const asked = performance.now();
    const groups = [...(await this.groups.since(asked))].filter(([name]) => !metricsGroups.includes(name));
    const perGroup = await mapLimited(
      [['v1'], ...groups.map(([, versions]) => versions)],
      concurrentLoads,
      async (versions) => {
        const byPlural = new Map<string, ServedKind>();
        for (const apiVersion of versions) {
          for (const { served, verbs } of await this.kindsOf(apiVersion, asked)) {
            const wanted = verbs.includes('list') && verbs.includes('delete');
            if (wanted && !byPlural.has(served.plural)) byPlural.set(served.plural, served);
          }
        }
        return [...byPlural.values()];
      },
    );
    return perGroup.flat();
  }

  private kindsOf(apiVersion: string, since: number): Promise<Discovered[]> {
    const cached = this.versions.get(apiVersion) ?? new Cached(() => this.loadKinds(apiVersion));
    this.versions.set(apiVersion, cached);
    return cached.since(since);
  }

  /**
   * An API server answers an unknown group with the same bare 404 as a proxy that has lost its backend,
   * and so does one that is still starting. Only its list of groups, or its readiness, settles the matter.
   */
  private async loadKinds(apiVersion: string): Promise<Discovered[]> {
    const call = { subject: `discovery of ${apiVersion}`, path: groupVersionPath(apiVersion) };
    let reply = await this.transport.send(call);
    if (reply.status === 404) {
      const listed = [...(await this.groups.since(performance.now())).values()].flat();
      if (apiVersion !== 'v1' && !listed.includes(apiVersion)) return [];
      const ready = { subject: `${call.subject}: the server is not ready`, path: '/readyz' };
      bodyOf(ready, await this.transport.send(ready));
      reply = await this.transport.send(call);
      if (reply.status === 404 && (statusIn(reply) ?? reply.headers['audit-id'])) return [];
    }
    const kinds = (documentOf<ResourceList>('APIResourceList', call, reply).resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced, verbs }) => ({
        served: { apiVersion, kind, plural: name, namespaced },
        verbs: verbs ?? [],
      }));
    this.count(call, kinds);
    return kinds;
  }

  /** Each group's versions, the preferred one first. */
  private async loadGroups(): Promise<Map<string, string[]>> {
    const call = { subject: 'discovery of API groups', path: '/apis' };
    const { groups } = documentOf<GroupList>('APIGroupList', call, await this.transport.send(call));
    const entries = (groups ?? []).map(({ name, versions, preferredVersion }): [string, string[]] => [
      name,
      [...new Set([preferredVersion ?? [], versions].flat().map(({ groupVersion }) => groupVersion))],
    ]);
    if (entries.flatMap(([, versions]) => versions).length > maxGroupVersions)
      throw new PawlError(
        'LimitExceeded',
        `${call.subject}: there are more than ${maxGroupVersions} versions`,
      );
    this.count(call, entries);
    return new Map(entries);
  }

  /** A cache that is full is emptied, so that a cluster works again once it is mended. */
  private count({ subject, path }: Call, cached: unknown): void {
    const limit = this.transport.limits.bytes * cacheShare;
    this.sizes.set(path, sizeOf(cached));
    if ([...this.sizes.values()].reduce((sum, size) => sum + size) <= limit) return;
    this.sizes.clear();
    this.versions.clear();
    throw overBudget(subject, limit);
  }
}

function documentOf<T extends { kind?: string }>(kind: string, call: Call, reply: Reply): T {
  const document = reply.status === 404 ? undefined : bodyOf<T | null>(call, reply);
  if (document?.kind !== kind) throw notKubernetes(call.subject, reply.status);
  return document;
}
