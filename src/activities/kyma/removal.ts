// Finds what must be deleted while a module's operator still runs. Nothing here writes.
import { type Departure, departureOf, syncedIds, wasShipped } from '../../operations/kyma/rules/inventory.js';
import { keptIn } from '../../operations/kyma/rules/kept.js';
import {
  createdForAnnotation,
  defaultResourceOf,
  moduleNameOf,
} from '../../operations/kyma/rules/manifest.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import { groupOf, isDeleting, isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import {
  type Collection,
  collectionsIn,
  DeletionGuard,
  firstIn,
  getAtAnyVersion,
  goesBeforeOperator,
} from '../../lib/kube/apply/index.js';
import { ignoreAbsent, unlessUnreachable } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { isAdopted, retentionOf } from '../../lib/retention.js';

/**
 * What blocks a removal, in the order of clearing. `inUse`: users' resources of the default CR's kind.
 * `defaultResource`: the default CR. `othersInUse`: users' resources of the module's other CRDs.
 * `finalizing`: earlier default CRs, and the module's own objects that have a finalizer.
 */
export interface Obstacle {
  kind: 'inUse' | 'defaultResource' | 'othersInUse' | 'finalizing';
  objects: KubeObject[];
}

export const waitsForUsers = ({ kind }: Obstacle): boolean => kind === 'inUse' || kind === 'othersInUse';

const hasFinalizers = ({ metadata }: KubeObject): boolean => !!metadata.finalizers?.length;

export class Removal {
  readonly departure: Departure;

  constructor(
    private readonly runtime: KubeClient,
    private readonly manifest: Manifest,
    all: Manifest[],
    private readonly kyma: Kyma | undefined,
  ) {
    this.departure = departureOf(manifest, all, []);
  }

  async defaultResource(): Promise<KubeObject | undefined> {
    const resource = defaultResourceOf(this.manifest);
    return resource && getAtAnyVersion(this.runtime, resource);
  }

  /** Returns the first remaining obstacle. Throws if the default CR's kind cannot be read. */
  async nextObstacle(): Promise<Obstacle | undefined> {
    const { runtime, manifest, departure, kyma } = this;
    const kymaDeleted = !kyma || isDeleting(kyma);
    const named = await this.defaultResource();
    // A default CR that a user created counts as the user's resource, unless the Kyma is being deleted.
    const defaultResource = named && (kymaDeleted || !isAdopted(named)) ? named : undefined;
    const kept = keptIn(kyma).map(({ id }) => id);
    const own = new Set(
      [...syncedIds(manifest), ...kept, ...(defaultResource ? [defaultResource] : [])].map(keyOf),
    );
    const guard = new DeletionGuard(runtime, {
      ...departure,
      created: (live) => own.has(keyOf(live)) || this.wasDefault(live),
    });
    const isUsers = async (live: KubeObject): Promise<boolean> => !(await guard.belongs(live));
    const obstacle = (kind: Obstacle['kind'], objects: KubeObject[]): Obstacle | undefined =>
      objects.length > 0 ? { kind, objects } : undefined;

    const inUse = obstacle('inUse', await this.ofDefaultKind(isUsers));
    if (inUse) return inUse;
    if (defaultResource && !retentionOf(defaultResource))
      return obstacle('defaultResource', [defaultResource]);

    const collections = await this.departingCollections();
    // A Kyma's deletion does not wait for these: it leaves them, and their CRDs, behind.
    const users = kymaDeleted
      ? []
      : await this.inEach(collections, async (live) => !wasShipped(live) && (await isUsers(live)));
    return (
      obstacle('othersInUse', users) ?? obstacle('finalizing', await this.finalizing(collections, guard))
    );
  }

  /** Recognizes a default CR by annotation, as an earlier release's may have had another name or kind. */
  private wasDefault({ metadata }: KubeObject): boolean {
    return (
      this.manifest.spec.customResourcePolicy !== 'Ignore' &&
      metadata.annotations?.[createdForAnnotation] === moduleNameOf(this.manifest)
    );
  }

  /** Lists twice if needed, because an upgrade can remove a version between the discovery and the list. */
  private async ofDefaultKind(matches: (live: KubeObject) => Promise<boolean>): Promise<KubeObject[]> {
    const { resource } = this.manifest.spec;
    const find = async (): Promise<KubeObject[]> => {
      const kind = resource && (await this.runtime.discoverAnyVersion(groupOf(resource), resource.kind));
      return kind ? firstIn(this.runtime, [{ kind }], matches) : [];
    };
    return (await find().catch(ignoreAbsent)) ?? find();
  }

  /** Returns the live objects among `ids` that the guard would allow to be deleted, ignoring contents. */
  private async deletable(ids: readonly ObjectId[]): Promise<KubeObject[]> {
    const found = await mapLimited(ids, 8, async (id) => {
      const live = await getAtAnyVersion(this.runtime, id).catch(unlessUnreachable(undefined));
      return live && !this.departure.spare(live) && !retentionOf(live, id) ? [live] : [];
    });
    return found.flat();
  }

  private async departingCollections(): Promise<Collection[]> {
    const crds = this.departure.departing.filter((id) => isKind(id, kinds.CustomResourceDefinition));
    const collections = await mapLimited(await this.deletable(crds), 8, (crd) =>
      collectionsIn(this.runtime, crd).catch(unlessUnreachable([])),
    );
    return collections.flat();
  }

  /** A kind that cannot be listed holds nothing up, because the guard then keeps its CRD. */
  private async inEach(
    collections: Collection[],
    matches: (live: KubeObject) => Promise<boolean>,
  ): Promise<KubeObject[]> {
    const found = await mapLimited(collections, 4, (collection) =>
      firstIn(this.runtime, [collection], matches).catch(unlessUnreachable([])),
    );
    return found.flat();
  }

  private async finalizing(collections: Collection[], guard: DeletionGuard): Promise<KubeObject[]> {
    const earlier = await this.inEach(
      collections,
      async (live) => this.wasDefault(live) && !retentionOf(live),
    );
    if (earlier.length > 0) return earlier;
    const shipped = await this.deletable(this.departure.departing.filter(goesBeforeOperator));
    if (shipped.some(hasFinalizers)) return shipped.filter(hasFinalizers);
    // The garbage collector is deleting the dependents, and their finalizers need the operator too.
    const orphans = new DeletionGuard(this.runtime, { departing: [] });
    return this.inEach(
      collections,
      async (live) =>
        hasFinalizers(live) && (await (isDeleting(live) ? guard.belongs(live) : orphans.departs(live))),
    );
  }
}
