import { retryOnConflict } from '../edits.js';
import { ApiError } from '../errors.js';
import { keyOf } from '../objects.js';
import type { KubeClient, KubeObject, ObjectId, WriteOptions } from '../types.js';
import { Dependencies } from './dependencies.js';
import { type Path, valueAt } from './fields.js';
import {
  autoscaledAmong,
  caBundlesOf,
  injectedInto,
  leavingAlone,
  placeholdersOf,
  setOnceFieldsOf,
  withoutUnusableBundle,
} from './left-alone.js';
import { OwnWebhooks } from './own-webhooks.js';
import { editor, setOnceHolder } from './ownership.js';
import { contentDigestOf, stamped } from './stamp.js';
import { contentAnnotation } from '../../content-annotation.js';
import { isWebhookConfiguration } from './kinds.js';

export interface CheckOptions {
  /** The field manager. */
  manager: string;
  /** Most requests under way at once. Default 8. */
  concurrency?: number;
  /** Awaited before each stage that writes. It throws to stop the work, say when the run was superseded. */
  beforeStage?: () => Promise<void>;
  /** The previous release's inventory. Its webhooks cannot veto while dead, and its objects count as ours. */
  ownWebhooks?: readonly ObjectId[];
  /** Stamps each object with a digest of its content under this key, which the cluster must not know. */
  digestKey?: string;
  /** Live objects that have not drifted since this manager applied them. Those with the same content are skipped. */
  intact?: readonly KubeObject[];
  /** What the caller will prune afterwards. One that holds a node port which the set needs goes first. */
  departing?: readonly ObjectId[];
  /** See `WaveOptions`. It counts when an object is replaced. */
  inventory?: readonly ObjectId[];
  /** The caller did not issue the set's CA bundles, so a controller that replaces one is taken for its injector. */
  yieldToInjectors?: boolean;
  /** The objects are partly other people's, so what `kubectl apply` put there stays. */
  shared?: boolean;
  /**
   * Stands in for `client.apply`, for a caller that adds owners or preconditions. It may be given a changed
   * copy of an object, and more than once. It must pass the options on, and let the server's errors through.
   */
  send?: (object: KubeObject, options: WriteOptions) => Promise<KubeObject>;
}

export interface Mode {
  dryRun?: boolean;
}

/** One set of objects on its way into one cluster. Every write passes the set's own dead webhooks. */
export class Release {
  readonly dependencies: Dependencies;
  readonly concurrency: number;
  private readonly intact: Map<string, KubeObject>;

  private constructor(
    readonly client: KubeClient,
    readonly objects: readonly KubeObject[],
    readonly options: CheckOptions & { readOnly?: boolean },
    readonly webhooks: OwnWebhooks,
    private readonly autoscaled: Map<string, Path>,
  ) {
    this.dependencies = new Dependencies(objects);
    this.intact = new Map(options.intact?.map((live) => [keyOf(live), live]));
    this.concurrency = options.concurrency ?? 8;
  }

  /** With `readOnly`, a request fails at a dead webhook, because passing one takes a write. */
  static async read(
    client: KubeClient,
    objects: readonly KubeObject[],
    options: Release['options'],
  ): Promise<Release> {
    const [webhooks, autoscaled] = await Promise.all([
      OwnWebhooks.read(client, [...objects, ...(options.ownWebhooks ?? [])], options),
      autoscaledAmong(client, objects, options.departing ?? []),
    ]);
    return new Release(client, objects, options, webhooks, autoscaled);
  }

  /** The fields of an object that are written only while they are absent. */
  setOnce(object: KubeObject): Path[] {
    const count = this.autoscaled.get(keyOf(object));
    return [...setOnceFieldsOf(object), ...placeholdersOf(object), ...(count ? [count] : [])];
  }

  /** The live object, if neither a dry run nor an apply could find or change anything. */
  unchanged(object: KubeObject): KubeObject | undefined {
    const { digestKey } = this.options;
    const live = this.intact.get(keyOf(object));
    if (!live || digestKey === undefined || live.metadata.deletionTimestamp) return undefined;
    const isSame =
      live.metadata.annotations?.[contentAnnotation] === contentDigestOf(object, digestKey) &&
      // Passing a dead webhook edits its configuration, which the apply then puts right.
      !isWebhookConfiguration(object) &&
      // An autoscaler that comes or goes moves the count between managers.
      this.setOnce(object).length === 0 &&
      !live.metadata.managedFields?.some(({ manager }) => manager === setOnceHolder) &&
      // A changed CRD or namespace may refuse an object that it took before.
      this.dependencies.foundationsOf(object).every((foundation) => this.unchanged(foundation));
    return isSame ? live : undefined;
  }

  /** The live object is read only if some of its fields are to stay as they are. */
  async apply(object: KubeObject, mode?: Mode, adjust = (sent: KubeObject) => sent): Promise<KubeObject> {
    const {
      manager,
      digestKey,
      yieldToInjectors,
      send: apply = this.client.apply.bind(this.client),
    } = this.options;
    const send = (sent: KubeObject): Promise<KubeObject> =>
      this.pass(() =>
        apply(adjust(stamped(withoutUnusableBundle(sent), object, digestKey)), { manager, ...mode }),
      );
    const setOnce = this.setOnce(object);
    const mayBeInjected = yieldToInjectors && caBundlesOf(object).length > 0;
    if (setOnce.length === 0 && !mayBeInjected) return send(object);
    return retryOnConflict(async () => {
      const live = await this.client.get(object);
      if (!live) return send(object);
      const injected = mayBeInjected ? injectedInto(live, manager) : [];
      const paths = [...setOnce, ...injected.filter((path) => valueAt(object, path) !== undefined)];
      return send(leavingAlone(object, live, paths, manager));
    });
  }

  /** Replaces a whole object, on condition that its resource version is still the latest. */
  put(object: KubeObject, mode?: Mode): Promise<KubeObject> {
    return this.pass(() => this.client.replace(object, { manager: editor, ...mode }));
  }

  /** Throws unless the server would create this object. It finds a namesake only after all else has passed. */
  async checkCreation(object: KubeObject): Promise<void> {
    const { manager } = this.options;
    await this.pass(() => this.client.create(object, { manager, dryRun: true })).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.reason === 'AlreadyExists')) throw error;
    });
  }

  pass<T>(request: () => Promise<T>): Promise<T> {
    return this.options.readOnly ? request() : this.webhooks.pass(request);
  }
}
