// Chooses the release of a module that a Kyma should run. The messages must match Lifecycle Manager's.
import semver from 'semver';
import type { ErrorClass } from '../../../lib/error-classes.js';
import { messageOf } from '../../../lib/errors.js';
import type { Gate } from '../../rollout/rules/gate.js';
import {
  audienceDenial,
  type Catalog,
  legacyModuleName,
  legacyTemplates,
  type MandatorySource,
  metaFor,
  restrictionDenial,
  templateFor,
  templateNameOf,
} from './catalog.js';
import { embeddedIdentity } from './descriptor.js';
import { resolveWindow } from './maintenance.js';
import { group } from './names.js';
import { revisionOf, versionIn } from './revision.js';
import type { KymaSettings } from './settings.js';
import type { Kyma, ModuleReleaseMeta, ModuleTemplate, Problem, Release, RuntimeRecord } from './types.js';

export type Resolution = { release: Release } | { problem: Problem } | { windowOpensAt: Date };

export interface ModuleRequest {
  module: string;
  channel: string;
  /** What the runtime has, if anything. */
  installed?: { version: string; revision?: string; channel?: string };
  /** Allows a downgrade, which is otherwise refused. */
  rollback?: boolean;
}

export interface ResolveContext {
  kyma: Kyma;
  catalog: Catalog;
  settings: Pick<KymaSettings, 'restrictedModules' | 'windows'>;
  now: Date;
  /** Without a gate, the catalog alone decides. */
  gate?: Gate;
  /** The runtime's own record of the releases that it was given. */
  runtime?: RuntimeRecord;
}

export type Found = { release: Release } | { problem: Problem };

const error = (errorClass: ErrorClass, message: string): { problem: Problem } => ({
  problem: { errorClass, message, state: 'Error' },
});
const warning = (errorClass: ErrorClass, message: string): { problem: Problem } => ({
  problem: { errorClass, message, state: 'Warning' },
});
const notAllowed = (suffix: string): { problem: Problem } => ({
  problem: { ...error('ModuleNotAllowed', `module template not allowed${suffix}`).problem, uninstall: true },
});
const noTemplates = (module: string, channel: string): { problem: Problem } =>
  warning('NotInCatalog', `no templates were found: in channel ${channel} for module ${module}`);

export function releaseByMeta(catalog: Catalog, meta: ModuleReleaseMeta, version: string): Found {
  const template = templateFor(catalog, meta, version);
  const componentName = meta.spec.ocmComponentName;
  if (!template) {
    const missing = `ModuleTemplate.${group} "${templateNameOf(meta, version)}" not found`;
    return error('NotInCatalog', `failed to get module template: ${missing}`);
  }
  if (!componentName) {
    const cause = `ModuleReleaseMeta ${meta.metadata.name} has no ocmComponentName`;
    return error('InvalidCatalog', `failed to get descriptor: ${cause}`);
  }
  return { release: { template, componentName, version, legacy: false } };
}

export function releaseByLegacyTemplate(template: ModuleTemplate): Found {
  try {
    return { release: { template, ...embeddedIdentity(template), legacy: true } };
  } catch (cause) {
    return error('InvalidCatalog', `failed to get descriptor: ${messageOf(cause)}`);
  }
}

function lookUpLegacy({ module, channel }: ModuleRequest, { catalog, kyma }: ResolveContext): Found {
  const all = legacyTemplates(catalog).filter((template) => legacyModuleName(template) === module);
  if (all.length === 0) {
    const where = `for module "${module}" in namespace "${kyma.metadata.namespace}"`;
    return warning('NotInCatalog', `no ModuleReleaseMeta found  ${where}`);
  }
  const [template, ...rivals] = all.filter(({ spec }) => spec.channel === channel);
  if (!template) return noTemplates(module, channel);
  if (rivals.length > 0) {
    const names = [template, ...rivals].map(({ metadata }) => metadata.name).join(', ');
    return error('InvalidCatalog', `no unique template could be identified for module ${module}: ${names}`);
  }
  if (template.spec.mandatory) {
    return error(
      'ModuleNotAllowed',
      `template marked as mandatory: in channel ${channel} for module ${module}`,
    );
  }
  return releaseByLegacyTemplate(template);
}

function lookUp({ module, channel }: ModuleRequest, catalog: Catalog, meta: ModuleReleaseMeta): Found {
  const version = meta.spec.channels?.find((entry) => entry.channel === channel)?.version;
  if (!version) return error('NotInCatalog', `no versions found for channel: ${channel} in module ${module}`);
  const found = releaseByMeta(catalog, meta, version);
  return 'release' in found && found.release.template.spec.mandatory ? noTemplates(module, channel) : found;
}

function windowFor({ kyma, settings, now }: ResolveContext): Resolution | undefined {
  const unknown = (cause: string): Resolution =>
    error('WindowUnknown', `failed to determine if maintenance window is active: ${cause}`);
  const { policy, minMs } = settings.windows;
  if ('unreadable' in policy) return unknown(policy.unreadable);
  try {
    const { begin } = resolveWindow(policy, kyma.metadata.labels, now, minMs);
    return begin <= now ? undefined : { windowOpensAt: begin };
  } catch (cause) {
    return unknown(messageOf(cause));
  }
}

/** Ignores pre-release suffixes. A version that cannot be read as semver is never a downgrade. */
export function isDowngrade(from: string, to: string): boolean {
  const [before, after] = [from, to].map((each) => semver.coerce(versionIn(each)));
  return !!before && !!after && semver.lt(after, before);
}

export function resolveModule(request: ModuleRequest, context: ResolveContext): Resolution {
  const { module, channel } = request;
  const { kyma, catalog } = context;
  if (channel === 'none') {
    const where = `invalid configuration in Kyma spec.modules for module ${module}`;
    return error('InvalidSpec', `${where}: Channel "none" is not allowed`);
  }
  const meta = metaFor(catalog, module, kyma.metadata.namespace);
  const found = meta ? lookUp(request, catalog, meta) : lookUpLegacy(request, context);
  return 'problem' in found ? found : checkRelease(found.release, request, context);
}

/** Checks that the Kyma may have this release, and that it need not wait for a maintenance window. */
export function checkRelease(release: Release, request: ModuleRequest, context: ResolveContext): Resolution {
  const { module, channel, installed, rollback } = request;
  const { kyma, catalog, settings } = context;
  const { template, version } = release;
  const meta = metaFor(catalog, module, kyma.metadata.namespace);

  const needsWindow = template.spec.requiresDowntime && !kyma.spec.skipMaintenanceWindows;
  const closed =
    needsWindow && installed && revisionOf(installed) !== revisionOf(release) && windowFor(context);
  if (closed) return closed;

  const audience = audienceDenial(template, kyma);
  if (audience) return notAllowed(`: ${audience} module`);
  const restriction = meta && restrictionDenial(meta, kyma, settings.restrictedModules);
  if (restriction !== undefined) return notAllowed(restriction);

  if (installed && !rollback && isDowngrade(installed.version, version)) {
    const skew = `ignore channel skew (from ${installed.channel ?? channel} to ${channel})`;
    const cause = `a higher version (${installed.version}) of the module was previously installed`;
    return warning('DowngradeRefused', `module template update not allowed: ${skew}, as ${cause}`);
  }
  return { release };
}

/** No audience, window or downgrade check applies to a mandatory module. */
export const resolveMandatory = (source: MandatorySource, catalog: Catalog): Resolution =>
  'meta' in source
    ? releaseByMeta(catalog, source.meta, source.meta.spec.mandatory?.version ?? '')
    : releaseByLegacyTemplate(source.template);
