// The catalog objects for a published version.
import { legacyModuleName, legacyTemplates, withChannels } from '../../operations/kyma/rules/catalog.js';
import { annotations, kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import type { ModuleReleaseMeta, ModuleTemplate } from '../../operations/kyma/rules/types.js';
import { mandatoryChannel } from '../../operations/rollout/rules/types.js';
import { PawlError, withContext } from '../../lib/errors.js';
import { idOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { type Module, moduleNameIn } from './config.js';

/** What the catalog has for one module. */
export interface Released {
  meta?: ModuleReleaseMeta;
  /** Templates that name their own channel. They stop counting once there is a ModuleReleaseMeta. */
  legacy: ModuleTemplate[];
}

export interface Target {
  namespace: string;
  channel?: string[];
  mandatory?: boolean;
}

/** kubectl's and Pawl's own annotations, which an apply must not set back. */
const bookkeeping = /^(kubectl\.kubernetes\.io|pawl\.dev)\//;

/** It names no namespace, so that the version's content is the same for every catalog. */
export function templateOf(
  module: Module,
  data: KubeObject | undefined,
  isClusterScoped: boolean,
): KubeObject {
  const { version, repository, documentation, icons, manager, resources, associatedResources } = module;
  const moduleName = moduleNameIn(module.name);
  return {
    ...kymaKinds.ModuleTemplate,
    metadata: {
      name: `${moduleName}-${version}`,
      labels: {
        ...module.labels,
        ...(module.beta && { [labels.beta]: 'true' }),
        ...(module.internal && { [labels.internal]: 'true' }),
        [labels.moduleName]: moduleName,
      },
      annotations: { ...module.annotations, [annotations.clusterScoped]: String(isClusterScoped) },
    },
    spec: {
      ...{ moduleName, version, requiresDowntime: module.requiresDowntime ?? false },
      ...{ data, manager, resources, associatedResources },
      info: repository && { repository, documentation, icons },
      // The CRD requires the field, but the descriptor is read from the registry.
      descriptor: {},
    },
  };
}

export async function readReleased(
  open: () => KubeClient,
  { name }: Module,
  namespace: string,
): Promise<Released> {
  const module = moduleNameIn(name);
  try {
    const client = open();
    const meta = await client.get<ModuleReleaseMeta>(idOf(kymaKinds.ModuleReleaseMeta, module, namespace));
    const templates = meta ? [] : await client.list<ModuleTemplate>(kymaKinds.ModuleTemplate, { namespace });
    const legacy = legacyTemplates({ metas: [], templates }).filter(
      (each) => legacyModuleName(each) === module,
    );
    return { meta, legacy };
  } catch (error) {
    throw withContext(`cannot read the channels of ${module} from the control plane`, error);
  }
}

/** Why this release would take something away from clusters. */
function lossIn(
  { meta, legacy }: Released,
  { name }: Module,
  { channel = [], mandatory = false }: Target,
): string | undefined {
  const component = meta?.spec.ocmComponentName;
  if (component && component !== name) return `its component is ${component}: give that as the name`;
  const isMandatory = meta ? [!!meta.spec.mandatory] : legacy.map(({ spec }) => !!spec.mandatory);
  if (isMandatory.includes(!mandatory))
    return mandatory
      ? 'it has channels, which --mandatory would remove'
      : 'it is mandatory: give --mandatory in place of --channel';
  const lost = legacy.filter(({ spec }) => !mandatory && spec.channel && !channel.includes(spec.channel));
  if (lost.length === 0) return undefined;
  const channels = lost.map(({ spec }) => spec.channel).join(', ');
  return `a ModuleReleaseMeta would hide its legacy templates for ${channels}: name those channels too`;
}

/** It repeats all that the live one has, because `kubectl apply` removes what is left out. */
export function releaseMetaOf(released: Released, module: Module, target: Target): ModuleReleaseMeta {
  const { name: ocmComponentName, version } = module;
  const moduleName = moduleNameIn(ocmComponentName);
  const loss = lossIn(released, module, target);
  if (loss) throw new PawlError('Rejected', `cannot release ${moduleName}: ${loss}`);
  const { metadata, spec } = released.meta ?? {};
  const kept = Object.entries(metadata?.annotations ?? {}).filter(([key]) => !bookkeeping.test(key));
  const release = target.mandatory
    ? { mandatory: { version } }
    : { channels: withChannels(spec?.channels, target.channel ?? [], version) };
  return {
    ...kymaKinds.ModuleReleaseMeta,
    metadata: {
      ...{ name: moduleName, namespace: target.namespace, labels: metadata?.labels },
      annotations: kept.length > 0 ? Object.fromEntries(kept) : undefined,
    },
    spec: { moduleName, ...spec, ocmComponentName, ...release },
  };
}

/** By channel. A mandatory module has the one channel `mandatory`. */
export const versionsIn = (meta: ModuleReleaseMeta | undefined): Map<string, string> =>
  new Map(
    meta?.spec.mandatory
      ? [[mandatoryChannel, meta.spec.mandatory.version]]
      : meta?.spec.channels?.map(({ channel, version }) => [channel, version]),
  );
