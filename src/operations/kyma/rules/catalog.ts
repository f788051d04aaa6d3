// What the catalog offers to one Kyma.
import semver from 'semver';
import type { KubeObject } from '../../../lib/kube/types.js';
import { hasFinalizer, isDeleting, isKind } from '../../../lib/kube/objects.js';
import { isEmptySelector, matchesSelector } from '../../../lib/kube/selector.js';
import { embeddedIdentity } from './descriptor.js';
import { finalizers, kymaKinds, labels } from './names.js';
import type { Kyma, ModuleReleaseMeta, ModuleTemplate } from './types.js';

export interface Catalog {
  metas: ModuleReleaseMeta[];
  templates: ModuleTemplate[];
}

export type CatalogEntry = ModuleReleaseMeta | ModuleTemplate;

export const isMeta = (entry: CatalogEntry): entry is ModuleReleaseMeta =>
  isKind(entry, kymaKinds.ModuleReleaseMeta);

export const labelIsTrue = (object: KubeObject, label: string): boolean =>
  object.metadata.labels?.[label]?.toLowerCase() === 'true';

const named = <T extends KubeObject>(
  objects: T[],
  name: string,
  namespace: string | undefined,
): T | undefined =>
  objects.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);

export const metaFor = (
  catalog: Catalog,
  module: string,
  namespace: string | undefined,
): ModuleReleaseMeta | undefined => named(catalog.metas, module, namespace);

type Channels = NonNullable<ModuleReleaseMeta['spec']['channels']>;

/** Points the `moved` channels at a version. The others keep theirs, and all keep their place. */
export function withChannels(channels: Channels | undefined, moved: string[], version: string): Channels {
  const entries = [...(channels ?? []), ...moved.map((channel) => ({ channel, version }))];
  return [...new Map(entries.map((entry) => [entry.channel, entry])).values()];
}

export const templateNameOf = (meta: ModuleReleaseMeta, version: string): string =>
  `${meta.metadata.name}-${version}`;

export const templateFor = (
  catalog: Catalog,
  meta: ModuleReleaseMeta,
  version: string,
): ModuleTemplate | undefined =>
  named(catalog.templates, templateNameOf(meta, version), meta.metadata.namespace);

/**
 * Whether a template predates ModuleReleaseMetas: it names a channel, or has no version. Checking this stops
 * a versioned template from being installed as a legacy one when its release meta is deleted.
 */
export const isLegacy = ({ spec }: ModuleTemplate): boolean => !!spec.channel || !spec.version;

export const legacyModuleName = ({ metadata }: ModuleTemplate): string =>
  metadata.labels?.[labels.moduleName] ?? metadata.name;

/** Legacy templates count only for modules that have no release meta. */
export const legacyTemplates = (catalog: Catalog): ModuleTemplate[] =>
  catalog.templates.filter(
    (template) =>
      isLegacy(template) && !metaFor(catalog, legacyModuleName(template), template.metadata.namespace),
  );

/** Returns the `beta` or `internal` label that hides a template from this Kyma, if there is one. */
export const audienceDenial = (template: ModuleTemplate, kyma: Kyma): 'beta' | 'internal' | undefined =>
  (['beta', 'internal'] as const).find(
    (audience) => labelIsTrue(template, labels[audience]) && !labelIsTrue(kyma, labels[audience]),
  );

/** Returns undefined if the Kyma may have the module, or else a suffix for the error, which may be empty. */
export function restrictionDenial(
  meta: ModuleReleaseMeta,
  kyma: Kyma,
  restricted: string[],
): string | undefined {
  const { kymaSelector } = meta.spec;
  if (!restricted.includes(meta.metadata.name)) {
    return kymaSelector && ': module has kymaSelector but is not in restricted modules list';
  }
  if (!kymaSelector) return '';
  const matches = !isEmptySelector(kymaSelector) && matchesSelector(kymaSelector, kyma.metadata.labels);
  return matches ? undefined : ': restricted module not allowed for this Kyma';
}

/** The part of the catalog that a Kyma's runtime is shown, with release metas cut down to usable channels. */
export function visibleCatalog(catalog: Catalog, kyma: Kyma, restricted: string[]): Catalog {
  const isVisible = (template: ModuleTemplate | undefined): template is ModuleTemplate =>
    !!template && !template.spec.mandatory && !audienceDenial(template, kyma);
  const templates = new Set(
    legacyTemplates(catalog).filter(
      (template) => isVisible(template) && template.metadata.labels?.[labels.sync]?.toLowerCase() !== 'false',
    ),
  );
  const metas = catalog.metas.flatMap((meta) => {
    if (meta.metadata.namespace !== kyma.metadata.namespace) return [];
    if (restrictionDenial(meta, kyma, restricted) !== undefined) return [];
    const channels = (meta.spec.channels ?? []).filter(({ version }) => {
      const template = templateFor(catalog, meta, version);
      return isVisible(template) && templates.add(template);
    });
    if (channels.length === 0) return [];
    return channels.length === meta.spec.channels?.length
      ? meta
      : { ...meta, spec: { ...meta.spec, channels } };
  });
  return { metas, templates: [...templates] };
}

/** Whether a release meta or a template has a `mandatory/` workflow. */
export const isMandatorySource = (entry: CatalogEntry): boolean =>
  (!!entry.spec.mandatory && (isMeta(entry) || isLegacy(entry))) || hasFinalizer(entry, finalizers.mandatory);

/** What makes a module mandatory: its release meta, or else legacy templates, one per version. */
export type MandatorySource = { module: string } & (
  { meta: ModuleReleaseMeta } | { template: ModuleTemplate }
);

function embeddedVersion(template: ModuleTemplate): string {
  try {
    return semver.valid(embeddedIdentity(template).version) ?? '0.0.0';
  } catch {
    return '0.0.0';
  }
}

/** `withdrawn` are the modules whose every source is being deleted. */
export function mandatoryModules(catalog: Catalog): { sources: MandatorySource[]; withdrawn: string[] } {
  const all: MandatorySource[] = [
    ...catalog.metas
      .filter(({ spec }) => spec.mandatory)
      .map((meta) => ({ module: meta.metadata.name, meta })),
    ...legacyTemplates(catalog)
      .filter(({ spec }) => spec.mandatory)
      .sort((a, b) => semver.rcompare(embeddedVersion(a), embeddedVersion(b)))
      .map((template) => ({ module: legacyModuleName(template), template })),
  ];
  const live = all.filter((source) => !isDeleting('meta' in source ? source.meta : source.template));
  const sources = live.filter((source) => live.find(({ module }) => module === source.module) === source);
  const withdrawn = all
    .map(({ module }) => module)
    .filter((name) => !live.some(({ module }) => module === name));
  return { sources, withdrawn };
}
