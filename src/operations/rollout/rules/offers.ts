// The version that the catalog offers on each track, whether by a release meta or by a legacy template.
import {
  type Catalog,
  type CatalogEntry,
  isMeta,
  legacyModuleName,
  legacyTemplates,
  mandatoryModules,
  type MandatorySource,
} from '../../kyma/rules/catalog.js';
import { annotations } from '../../kyma/rules/names.js';
import { type Found, releaseByLegacyTemplate, releaseByMeta } from '../../kyma/rules/resolve.js';
import { atRevision, revisionOf, versionIn } from '../../kyma/rules/revision.js';
import type { ModuleTemplate, Release } from '../../kyma/rules/types.js';
import type { WatcherRelease } from '../../watcher/rules/release.js';
import { mandatoryChannel, type RolloutStatus, type Track, watcherTrack } from './types.js';

export interface Offer extends Track {
  version: string;
  source: CatalogEntry;
}

/** The watcher release that Pawl's flags describe. */
export interface WatcherOffer extends Track {
  version: string;
  watcher: WatcherRelease;
}

export const watcherOffer = (watcher: WatcherRelease): WatcherOffer => ({
  ...watcherTrack,
  version: watcher.version,
  watcher,
});

/** As in Lifecycle Manager, only a release meta's new version is spread over time. */
export const isSpread = (offer: Offer | WatcherOffer, { target, previous = '' }: RolloutStatus): boolean =>
  'source' in offer && isMeta(offer.source) && !!previous && versionIn(target) !== versionIn(previous);

const offer = (source: CatalogEntry, module: string, channel: string, version?: string): Offer[] =>
  version ? [{ namespace: source.metadata.namespace ?? '', module, channel, version, source }] : [];

function legacyOffer(template: ModuleTemplate, channel: string): Offer[] {
  const found = releaseByLegacyTemplate(template);
  return 'release' in found
    ? offer(template, legacyModuleName(template), channel, found.release.version)
    : [];
}

export const mandatoryOffer = (source: MandatorySource): Offer[] =>
  'meta' in source
    ? offer(source.meta, source.module, mandatoryChannel, source.meta.spec.mandatory?.version)
    : legacyOffer(source.template, mandatoryChannel);

/** Lists each channel's offer, with those of release metas before those of legacy templates. */
export function channelOffers(catalog: Catalog, module?: string): Offer[] {
  const wanted = (name: string): boolean => module === undefined || name === module;
  return [
    ...catalog.metas
      .filter(({ metadata }) => wanted(metadata.name))
      .flatMap((meta) =>
        (meta.spec.channels ?? []).flatMap(({ channel, version }) =>
          offer(meta, meta.metadata.name, channel, version),
        ),
      ),
    ...legacyTemplates(catalog)
      .filter((template) => wanted(legacyModuleName(template)) && !template.spec.mandatory)
      .flatMap((template) => (template.spec.channel ? legacyOffer(template, template.spec.channel) : [])),
  ];
}

export const offersIn = (catalog: Catalog): Offer[] => [
  ...channelOffers(catalog),
  ...mandatoryModules(catalog).sources.flatMap(mandatoryOffer),
];

/** Builds a track's release at any revision, from the catalog if possible and otherwise from `kept`. */
export function releaseAt(
  { source, module }: Offer,
  revision: string,
  catalog: Catalog,
  kept: Release[] = [],
): Found {
  const version = versionIn(revision);
  const found = isMeta(source) ? releaseByMeta(catalog, source, version) : releaseByLegacyTemplate(source);
  if ('release' in found && found.release.version === version)
    return { release: atRevision(found.release, revision) };
  const release = kept.find((each) => revisionOf(each) === revision);
  if (release) return { release };
  const message = `failed to get module template: none is left for version ${version} of ${module}`;
  return 'problem' in found ? found : { problem: { errorClass: 'NotInCatalog', message, state: 'Error' } };
}

/** Strips a release to what a Manifest is written from. Only a legacy release keeps its descriptor. */
export function slimRelease(release: Release): Release {
  const { apiVersion, kind, metadata, spec } = release.template;
  const { name, namespace, uid, generation, labels } = metadata;
  const clusterScoped = metadata.annotations?.[annotations.clusterScoped];
  const { moduleName, version, channel, mandatory, requiresDowntime, data, manager } = spec;
  const descriptor = release.legacy ? spec.descriptor : undefined;
  const kept = clusterScoped ? { [annotations.clusterScoped]: clusterScoped } : undefined;
  return {
    ...release,
    template: {
      apiVersion,
      kind,
      metadata: { name, namespace, uid, generation, labels, annotations: kept },
      spec: { moduleName, version, channel, mandatory, requiresDowntime, data, manager, descriptor },
    },
  };
}
