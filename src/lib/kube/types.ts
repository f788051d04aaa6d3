import type { LookupFunction } from 'node:net';
import type { Duplex } from 'node:stream';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface Kind {
  apiVersion: string;
  kind: string;
}

/** Enough to address an object. Every whole object is one too. */
export interface ObjectId extends Kind {
  metadata: { name: string; namespace?: string };
}

/** Raw JSON, exactly as the API server sends and takes it. */
export interface KubeObject extends Kind {
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export interface Secret extends KubeObject {
  type?: string;
  data?: Record<string, string>;
}

/** A kind as discovery describes it. */
export interface ServedKind extends Kind {
  plural: string;
  namespaced: boolean;
}

export interface ReadOptions {
  /** Fetch `metadata` alone. The results still carry their real `apiVersion` and `kind`. */
  metadataOnly?: boolean;
  /**
   * Answer from the API server's cache, which may be a moment behind, but not behind `since`: a resource
   * version of this kind. Otherwise a server may read the whole collection from etcd to match a selector.
   */
  cached?: { since?: string };
}

export interface ListOptions extends ReadOptions {
  /** Absent: all namespaces. */
  namespace?: string;
  /** A value, or several of which any will do. They are checked, so that none can change the selector's meaning. */
  labels?: Record<string, string | string[]>;
  /** Labels that must be present, with any value. */
  hasLabels?: string[];
  lacksLabels?: string[];
  /** Values of the fields that the kind can be selected by, such as a Secret's `type`. */
  fields?: Record<string, string>;
  /** Only the object of this name. */
  name?: string;
  /**
   * Called on every page, the last included; true ends the list. The result is then the last page alone.
   * If the list has to start again, earlier objects come again.
   */
  until?: (page: KubeObject[]) => boolean | Promise<boolean>;
}

export interface Keeping<T> {
  /** Cuts each object down as it arrives, to bound memory. */
  keep?(this: void, object: T): T;
}

export interface WriteOptions {
  /** The field manager. */
  manager: string;
  dryRun?: boolean;
  /** Has unknown fields refused, as `kubectl` does, instead of dropped. */
  strict?: boolean;
  subresource?: string;
  /** Overrides the client's deadline. */
  timeoutMs?: number;
}

export interface DeleteOptions {
  /** Delete only this incarnation of the object. */
  uid?: string;
  /** Delete only if nothing changed since this read; otherwise the call fails with a conflict. */
  resourceVersion?: string;
  /** Default `Background`. */
  propagation?: 'Background' | 'Foreground' | 'Orphan';
  dryRun?: boolean;
}

export interface RawRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  body?: unknown;
  contentType?: string;
  timeoutMs?: number;
}

export interface WatchHandlers<T> {
  /** An object was listed, added or changed. `previous` is the copy last seen. */
  changed?(object: T, previous: T | undefined): void;
  /** Also called for deletions that happened while the watch was down. `previous` is the copy last seen. */
  deleted?(object: T, previous: T): void;
  /** The watch is recovering by itself; this is for the log. */
  failed?(error: Error): void;
}

export interface WatchOptions<T> extends Omit<ListOptions, 'until'>, WatchHandlers<T>, Keeping<T> {
  /** Ends the watch. */
  signal: AbortSignal;
}

/** A self-healing watch and the objects that it has seen. The store is updated before a handler runs. */
export interface Watched<T> {
  /** Resolves after the first complete list; rejects only if the signal aborts first. */
  synced: Promise<void>;
  get(name: string, namespace?: string): T | undefined;
  all(): T[];
  /** False while the watch is filling or recovering, or has not seen this resource version yet. */
  isCurrent(since?: string): boolean;
}

/**
 * One cluster. Every request has a deadline, and every failure is a `PawlError`; the predicates in
 * `errors.ts` tell them apart. A namespace on a cluster-scoped object is ignored.
 */
export interface KubeClient {
  /** Undefined only when the server says that the object, or its whole kind, does not exist. */
  get<T extends KubeObject = KubeObject>(id: ObjectId, options?: ReadOptions): Promise<T | undefined>;
  /** Every page. Items carry `apiVersion` and `kind`. Throws if the kind is not served. */
  list<T extends KubeObject = KubeObject>(kind: Kind, options?: ListOptions & Keeping<T>): Promise<T[]>;
  /** Server-side apply, always forced. */
  apply<T extends KubeObject = KubeObject>(object: KubeObject, options: WriteOptions): Promise<T>;
  create<T extends KubeObject = KubeObject>(object: KubeObject, options: WriteOptions): Promise<T>;
  /** PUT, conditional on the object's `resourceVersion` if it has one. */
  replace<T extends KubeObject = KubeObject>(object: KubeObject, options: WriteOptions): Promise<T>;
  /** A JSON merge patch, or a JSON patch if given an array. */
  patch<T extends KubeObject = KubeObject>(id: ObjectId, patch: object, options: WriteOptions): Promise<T>;
  /** `gone` if it, its kind or that incarnation no longer exists; `deleting` while finalizers hold it. */
  delete(id: ObjectId, options?: DeleteOptions): Promise<'gone' | 'deleting'>;
  watch<T extends KubeObject = KubeObject>(kind: Kind, options: WatchOptions<T>): Watched<T>;
  /** Undefined only when a fresh discovery says that the kind is not served at that version. */
  discover(kind: Kind, options?: { maxAgeMs?: number }): Promise<ServedKind | undefined>;
  /** The kind at whichever version is served, the preferred one first; undefined if there is none. */
  discoverAnyVersion(group: string, kind: string): Promise<ServedKind | undefined>;
  /**
   * Every kind that can be listed and deleted, at one version each, read afresh. Throws if a group cannot
   * be discovered; the metrics APIs, which store nothing, are not asked.
   */
  discoverAll(): Promise<ServedKind[]>;
  /** Any other path, such as `/version`. JSON answers are parsed; others come as text. */
  request<T = unknown>(request: RawRequest): Promise<T>;
  /** Connects to a port of a pod through the API server. The caller destroys the stream. */
  portForward(pod: ObjectId, port: number): Promise<Duplex>;
}

export interface ClientOptions {
  /** Deadline of one request. Default 15 s. */
  timeoutMs?: number;
  /** A write gets this instead, as long as the cluster answers probes. Default: a given `timeoutMs`, else 50 s. */
  writeTimeoutMs?: number;
  /** Most connections open at once, watches aside. Default 16. */
  connections?: number;
  /** Client-side rate limit; none unless given. */
  qps?: number;
  burst?: number;
  /** Largest answer, list page or watch event. Default 128 MiB. */
  maxResponseBytes?: number;
  /** What the cluster's answers may hold at once, and the most pages of a list. `ClientPool` has a tighter default. */
  budget?: { bytes: number; pages: number };
  /** Finds a name's addresses. Default `systemLookup`. */
  lookup?: LookupFunction;
  /** A watch that says nothing for this long is taken for dead and replaced. Default 30 s. */
  watchSilenceMs?: number;
  /** After a missed deadline, fail fast until the cluster answers a probe. `ClientPool` turns it on. */
  circuitBreaker?: boolean;
  /**
   * Asked before each request. Once the signal aborts, no request starts and reads end at once, throwing
   * its reason. A write under way runs to its answer, so a cancelled caller knows that it has stopped.
   */
  signal?: () => AbortSignal | undefined;
  /** Asked before each request that is not a GET, in its caller's context. If it rejects, nothing is sent. */
  beforeWrite?: (path: string) => Promise<void>;
  /** Asked for each request, in its caller's context. Default `pawl`. */
  userAgent?: () => string | undefined;
  /** Called after each request, for metrics. `code` is the HTTP status, or 0 if none came. */
  observe?: (request: { method: string; code: number; host: string }) => void;
}

/** What proves each side to the other. Certificates and keys are PEM. */
export interface Credentials {
  ca?: string;
  cert?: string;
  key?: string;
  headers: Record<string, string>;
}

/** Where a cluster is and how to log in. */
export interface ClusterAccess {
  /** The API server's URL, which may have a path prefix. */
  server: string;
  /** The context's namespace, or the pod's own. */
  namespace?: string;
  tlsServerName?: string;
  skipTlsVerify?: boolean;
  proxyUrl?: string;
  /** Cached until they expire, or until they are handed back as `rejected` after a 401. */
  credentials(rejected?: Credentials): Promise<Credentials>;
}
