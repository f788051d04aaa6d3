import { convergedOf } from '../../engine/annotations.js';
import { hasFinalizer, holds, isDeleting, kinds } from '../../lib/kube/objects.js';
import { imageConfigKind } from './rules/image-configs.js';
import { labels, packageKinds, packageRef, revisionKinds, runtimeConfigKind } from './rules/names.js';
import {
  asksForRun,
  inputsOf,
  isActive,
  isPaused,
  lacksFinalizer,
  packageNameOf,
} from './rules/revisions.js';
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
  log: Logger;
  signal: AbortSignal;
}

const common = ({ signal, log }: PackageWatchDeps): { signal: AbortSignal; failed(error: Error): void } => ({
  signal,
  failed: (error) => log.warn({ error: error.message }, 'a watch for packages is recovering'),
});

function watchPackagesOf(deps: PackageWatchDeps, kind: PackageKind): Watched<Package> {
  const { cluster, dispatcher } = deps;
  return cluster.watch<Package>(packageKinds[kind], {
    ...common(deps),
    changed(pkg, previous) {
      const ref = packageRef(kind, pkg.metadata.name);
      dispatcher.observe(ref, pkg, inputsOf(pkg));
      if (convergedOf(pkg) && lacksFinalizer(pkg))
        dispatcher.notify(ref, 'it has no finalizer', { fleetWide: !previous });
      if (previous && hasFinalizer(previous, 'orphan') !== hasFinalizer(pkg, 'orphan'))
        dispatcher.notify(ref, 'its objects are to stay');
    },
    deleted({ metadata }) {
      dispatcher.forget(packageRef(kind, metadata.name));
      dispatcher.notify(packageRef(kind, metadata.name), 'deleted');
    },
  });
}

/** Runs write revisions too, so only what a person did to one is passed on. */
function watchRevisionsOf(
  deps: PackageWatchDeps,
  kind: PackageKind,
  packages: Watched<Package>,
): Watched<Revision> {
  const notify = (revision: Revision, reason: string): void =>
    deps.dispatcher.notify(packageRef(kind, packageNameOf(revision) ?? ''), reason);
  const requestIn = (revision: Revision | undefined): string | undefined =>
    revision && asksForRun(revision) ? `${isDeleting(revision)}/${revision.spec.desiredState}` : undefined;
  return deps.cluster.watch<Revision>(revisionKinds[kind], {
    ...common(deps),
    hasLabels: [labels.package],
    keep: ({ status: _status, ...revision }) => revision as Revision,
    changed(revision, previous) {
      const request = requestIn(revision);
      const pauseChanged = previous && isPaused(previous) !== isPaused(revision);
      if (pauseChanged || (request && request !== requestIn(previous)))
        notify(revision, 'a revision has changed');
    },
    deleted(revision) {
      const current = packages.get(packageNameOf(revision) ?? '')?.status?.currentRevision;
      if (current === revision.metadata.name) notify(revision, 'the current revision is gone');
    },
  });
}

/** A provider that stops shows at once. While a run is open, that run is watching. */
function watchDeployments(
  deps: PackageWatchDeps,
  providers: Watched<Package>,
  revisions: Watched<Revision>,
): Watched<KubeObject> {
  const stopped = ({ metadata }: KubeObject): void => {
    const pkg = providers.get(metadata.labels?.[labels.provider] ?? '');
    if (!pkg || !convergedOf(pkg) || pkg.status?.currentRevision !== metadata.labels?.[labels.revision])
      return;
    deps.dispatcher.notify(packageRef('provider', pkg.metadata.name), 'the provider has stopped');
  };
  return deps.cluster.watch<KubeObject>(kinds.Deployment, {
    ...common(deps),
    namespace: deps.namespace,
    hasLabels: [labels.revision],
    changed: (deployment) => whyUnready(deployment) && stopped(deployment),
    deleted(deployment) {
      stopped(deployment);
      // No run watches the revision that runs on behind a refused upgrade or a deletion that waits.
      const revision = revisions.get(deployment.metadata.labels?.[labels.revision] ?? '');
      const pkg = revision && isActive(revision) && providers.get(packageNameOf(revision) ?? '');
      if (pkg && (isDeleting(pkg) || !holds(pkg, 'Installed')))
        deps.dispatcher.notify(packageRef('provider', pkg.metadata.name), 'its Deployment is gone');
    },
  });
}

async function watchRuntimeConfigs(deps: PackageWatchDeps, providers: Watched<Package>): Promise<void> {
  if (!(await deps.cluster.discover(runtimeConfigKind))) return;
  let listed = false;
  const changed = ({ metadata }: KubeObject): void => {
    for (const { spec, metadata: provider } of listed ? providers.all() : []) {
      if ((spec.runtimeConfigRef?.name ?? 'default') !== metadata.name) continue;
      deps.dispatcher.notify(packageRef('provider', provider.name), 'its runtime config has changed', {
        fleetWide: true,
      });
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

async function watchImageConfigs(
  deps: PackageWatchDeps,
  packages: Record<PackageKind, Watched<Package>>,
): Promise<void> {
  if (!(await deps.cluster.discover(imageConfigKind))) return;
  let listed = false;
  const notifyAll = (): void => {
    for (const [kind, watched] of listed ? Object.entries(packages) : []) {
      for (const { metadata } of watched.all()) {
        const ref = packageRef(kind as PackageKind, metadata.name);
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

/** Resolves once the watches have synced. What they cannot see, the sweep finds. */
export async function watchPackages(deps: PackageWatchDeps): Promise<void> {
  const providers = watchPackagesOf(deps, 'provider');
  const configurations = watchPackagesOf(deps, 'configuration');
  await Promise.all([providers.synced, configurations.synced]);
  const revisions = watchRevisionsOf(deps, 'provider', providers);
  await Promise.all([
    revisions.synced,
    watchRevisionsOf(deps, 'configuration', configurations).synced,
    watchDeployments(deps, providers, revisions).synced,
    watchRuntimeConfigs(deps, providers),
    watchImageConfigs(deps, { provider: providers, configuration: configurations }),
  ]);
}
