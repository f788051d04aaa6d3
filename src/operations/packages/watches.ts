import { convergedOf } from '../../engine/annotations.js';
import { hasFinalizer, holds, isDeleting, kinds } from '../../lib/kube/objects.js';
import { imageConfigKind } from './rules/image-configs.js';
import {
  hasRuntime,
  labels,
  packageKindNames,
  packageKinds,
  packageRef,
  revisionKinds,
  runtimeConfigKind,
} from './rules/names.js';
import { asksForRun, inputsOf, isActive, lacksFinalizer, packageNameOf } from './rules/revisions.js';
import { hasPauseAnnotation, isPaused, type Presence, serves } from './rules/serving.js';
import { messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { whyUnready } from '../../lib/kube/health/workload.js';
import type { Package, PackageKind, Revision } from './rules/types.js';
import type { KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';

interface PackageWatchDeps {
  cluster: KubeClient;
  dispatcher: Dispatcher;
  /** Where providers run. */
  namespace: string;
  findCrossplane(): Promise<Presence>;
  log: Logger;
  signal: AbortSignal;
}

interface Watching extends PackageWatchDeps {
  /** As last seen. Runs look for themselves, so this only spares signals. */
  crossplane: Presence;
}

/** The watches of one kind of package. */
interface KindWatches {
  kind: PackageKind;
  packages: Watched<Package>;
  revisions: Watched<Revision>;
}

const presenceIntervalMs = 10_000;

function served(deps: Watching, packages: Watched<Package>, name = ''): Package | undefined {
  const pkg = packages.get(name);
  return pkg && serves(pkg, deps.crossplane) ? pkg : undefined;
}

function track({ dispatcher, crossplane }: Watching, kind: PackageKind, pkg: Package): void {
  const ref = packageRef(kind, pkg.metadata.name);
  if (serves(pkg, crossplane)) dispatcher.observe(ref, pkg, inputsOf(pkg));
  else dispatcher.forget(ref);
}

const common = ({ signal, log }: PackageWatchDeps): { signal: AbortSignal; failed(error: Error): void } => ({
  signal,
  failed: (error) => log.warn({ error: error.message }, 'a watch for packages is recovering'),
});

function watchPackagesOf(deps: Watching, kind: PackageKind): Watched<Package> {
  const { cluster, dispatcher } = deps;
  return cluster.watch<Package>(packageKinds[kind], {
    ...common(deps),
    changed(pkg, previous) {
      const ref = packageRef(kind, pkg.metadata.name);
      track(deps, kind, pkg);
      if (!serves(pkg, deps.crossplane)) {
        if (previous && serves(previous, deps.crossplane)) dispatcher.notify(ref, 'it has left Pawl');
        return;
      }
      if (convergedOf(pkg) && lacksFinalizer(pkg))
        dispatcher.notify(ref, 'it has no finalizer', { fleetWide: !previous });
      if (previous && hasFinalizer(previous, 'orphan') !== hasFinalizer(pkg, 'orphan'))
        dispatcher.notify(ref, 'its objects are to stay');
    },
    deleted(pkg) {
      const ref = packageRef(kind, pkg.metadata.name);
      dispatcher.forget(ref);
      if (serves(pkg, deps.crossplane)) dispatcher.notify(ref, 'deleted');
    },
  });
}

/** Runs write revisions too, so only what a person did to one is passed on. */
function watchRevisionsOf(deps: Watching, kind: PackageKind, packages: Watched<Package>): Watched<Revision> {
  const notify = (revision: Revision, reason: string): void => {
    const name = packageNameOf(revision) ?? '';
    if (!packages.get(name) || served(deps, packages, name))
      deps.dispatcher.notify(packageRef(kind, name), reason);
  };
  const requestIn = (revision: Revision | undefined): string | undefined =>
    revision && asksForRun(revision) ? `${isDeleting(revision)}/${revision.spec.desiredState}` : undefined;
  return deps.cluster.watch<Revision>(revisionKinds[kind], {
    ...common(deps),
    hasLabels: [labels.package],
    keep: ({ status: _status, ...revision }) => revision as Revision,
    changed(revision, previous) {
      const request = requestIn(revision);
      const pauseChanged =
        previous && [isPaused, hasPauseAnnotation].some((is) => is(previous) !== is(revision));
      if (pauseChanged || (request && request !== requestIn(previous)))
        notify(revision, 'a revision has changed');
    },
    deleted(revision) {
      const current = packages.get(packageNameOf(revision) ?? '')?.status?.currentRevision;
      if (current === revision.metadata.name) notify(revision, 'the current revision is gone');
    },
  });
}

/** A provider or function that stops shows at once. While a run is open, that run is watching. */
function watchDeployments(deps: Watching, running: KindWatches[]): Watched<KubeObject> {
  const changed = (deployment: KubeObject, isGone: boolean): void => {
    const own = deployment.metadata.labels ?? {};
    const watches = running.find(({ kind }) => kind !== 'configuration' && own[labels[kind]]);
    const revision = watches?.revisions.get(own[labels.revision] ?? '');
    const pkg = watches && revision && served(deps, watches.packages, packageNameOf(revision));
    if (!pkg) return;
    const ref = packageRef(watches.kind, pkg.metadata.name);
    if (convergedOf(pkg) && pkg.status?.currentRevision === revision.metadata.name)
      deps.dispatcher.notify(ref, `the ${watches.kind} has stopped`);
    // No run watches the revision that runs on behind a refused upgrade or a deletion that waits.
    if (isGone && isActive(revision) && (isDeleting(pkg) || !holds(pkg, 'Installed')))
      deps.dispatcher.notify(ref, 'its Deployment is gone');
  };
  return deps.cluster.watch<KubeObject>(kinds.Deployment, {
    ...common(deps),
    namespace: deps.namespace,
    hasLabels: [labels.revision],
    changed: (deployment) => whyUnready(deployment) && changed(deployment, false),
    deleted: (deployment) => changed(deployment, true),
  });
}

async function watchRuntimeConfigs(deps: Watching, running: KindWatches[]): Promise<void> {
  if (!(await deps.cluster.discover(runtimeConfigKind))) return;
  let listed = false;
  const changed = ({ metadata }: KubeObject): void => {
    for (const { kind, packages } of listed ? running : []) {
      for (const pkg of packages.all()) {
        if ((pkg.spec.runtimeConfigRef?.name ?? 'default') !== metadata.name || !serves(pkg, deps.crossplane))
          continue;
        deps.dispatcher.notify(packageRef(kind, pkg.metadata.name), 'its runtime config has changed', {
          fleetWide: true,
        });
      }
    }
  };
  const watch = deps.cluster.watch(runtimeConfigKind, {
    ...common(deps),
    metadataOnly: true,
    changed,
    deleted: changed,
  });
  await watch.synced;
  listed = true;
}

async function watchImageConfigs(deps: Watching, watches: KindWatches[]): Promise<void> {
  if (!(await deps.cluster.discover(imageConfigKind))) return;
  let listed = false;
  const notifyAll = (): void => {
    for (const { kind, packages } of listed ? watches : []) {
      for (const { metadata } of packages.all().filter((pkg) => serves(pkg, deps.crossplane))) {
        const ref = packageRef(kind, metadata.name);
        deps.dispatcher.notify(ref, 'an ImageConfig has changed', { fleetWide: true });
      }
    }
  };
  const watch = deps.cluster.watch(imageConfigKind, {
    ...common(deps),
    metadataOnly: true,
    changed: (config, previous) =>
      config.metadata.generation !== previous?.metadata.generation && notifyAll(),
    deleted: notifyAll,
  });
  await watch.synced;
  listed = true;
}

/** A look that fails changes nothing. */
const lookForCrossplane = (deps: Watching): Promise<Presence> =>
  deps.findCrossplane().catch((error: unknown) => {
    deps.log.warn({ error: messageOf(error) }, 'cannot tell whether Crossplane runs');
    return deps.crossplane;
  });

async function followCrossplane(deps: Watching, watches: KindWatches[]): Promise<void> {
  for (;;) {
    await sleepUnlessAborted(presenceIntervalMs, deps.signal);
    if (deps.signal.aborted) return;
    const crossplane = await lookForCrossplane(deps);
    if (crossplane === deps.crossplane) continue;
    deps.log.info({ crossplane }, "Crossplane's presence has changed");
    deps.crossplane = crossplane;
    for (const { kind, packages } of watches) for (const pkg of packages.all()) track(deps, kind, pkg);
  }
}

async function watchKind(deps: Watching, kind: PackageKind): Promise<KindWatches[]> {
  if (!(await deps.cluster.discover(packageKinds[kind]))) return [];
  const packages = watchPackagesOf(deps, kind);
  await packages.synced;
  const revisions = watchRevisionsOf(deps, kind, packages);
  await revisions.synced;
  return [{ kind, packages, revisions }];
}

/** Resolves once the watches have synced. What they cannot see, the sweep finds. */
export async function watchPackages(given: PackageWatchDeps): Promise<void> {
  const deps: Watching = { ...given, crossplane: 'running' };
  deps.crossplane = await lookForCrossplane(deps);
  const watches = (await Promise.all(packageKindNames.map((kind) => watchKind(deps, kind)))).flat();
  const running = watches.filter(hasRuntime);
  await Promise.all([
    watchDeployments(deps, running).synced,
    watchRuntimeConfigs(deps, running),
    watchImageConfigs(deps, watches),
  ]);
  void followCrossplane(deps, watches);
}
