// Which channel and modules are in force. The runtime's own Kyma decides, and the control plane remembers its
// last acceptable answer for when that Kyma is missing or past the limits.
import { z } from 'zod';
import { readRecord } from '../../../engine/annotations.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { isMandatory, moduleNameOf } from './manifest.js';
import { labels } from './names.js';
import type { KymaPlan } from './plan.js';
import { carriesMetadata, runtimeKymaMetadata, runtimeSpecDigest } from './runtime-objects.js';
import type { KymaSettings } from './settings.js';
import type { Kyma, KymaSpec, Manifest, ModuleSpec, Problem } from './types.js';

export const runtimeSpecAnnotation = 'pawl.dev/runtime-spec';

export const maxModules = 200;
const maxNameLength = 253;
const maxBytes = 64 * 1024;

export const specSchema = z.object({
  channel: z.string(),
  modules: z.array(z.looseObject({ name: z.string() })),
});

export const runtimeSpecText = ({ channel, modules = [] }: KymaSpec): string =>
  JSON.stringify({ channel, modules });

function excessOf(spec: KymaSpec): string | undefined {
  const { channel, modules = [] } = spec;
  if (modules.length > maxModules) return `lists ${modules.length} modules, and the limit is ${maxModules}`;
  const names = [channel, ...modules.flatMap((module) => [module.name, module.channel])];
  if (names.some((name) => name && name.length > maxNameLength))
    return `has a name longer than ${maxNameLength} characters`;
  return Buffer.byteLength(runtimeSpecText(spec)) > maxBytes
    ? `has a module list larger than ${maxBytes / 1024} KiB`
    : undefined;
}

/** Why a spec is not acceptable, if it is not. */
export function problemOf(spec: KymaSpec): Problem | undefined {
  if (spec.channel === 'none') {
    const message = 'invalid kyma spec: value "none" is not allowed in spec.channel';
    return { errorClass: 'InvalidSpec', state: 'Error', message };
  }
  const excess = excessOf(spec);
  const message = `the Kyma ${excess}: the last good list stays in force`;
  return excess ? { errorClass: 'LimitExceeded', state: 'Warning', message } : undefined;
}

/** Rebuilds the spec from what is installed, for a Kyma with no remembered spec, as after a takeover. */
function installedSpec({ spec, status }: Kyma, manifests: Manifest[]): KymaSpec {
  const channel = status?.activeChannel ?? spec.channel;
  const own = (given: string | undefined): Pick<ModuleSpec, 'channel'> =>
    given && given !== channel ? { channel: given } : {};
  const managed = manifests
    .filter((manifest) => !isMandatory(manifest) && !isDeleting(manifest))
    .map((manifest) => ({
      name: moduleNameOf(manifest),
      customResourcePolicy: manifest.spec.customResourcePolicy,
      ...own(manifest.metadata.labels?.[labels.channel]),
    }));
  const unmanaged = (status?.modules ?? [])
    .filter(({ name, state }) => state === 'Unmanaged' && !managed.some((module) => module.name === name))
    .map((entry) => ({ name: entry.name, managed: false, ...own(entry.channel) }));
  // A first run may have written the status or some Manifests before it created the runtime's Kyma.
  const listed = (name: string): boolean =>
    !status?.activeChannel || !!status.modules?.some((entry) => entry.name === name);
  const pending = (spec.modules ?? []).filter(
    ({ name }) =>
      listed(name) &&
      !manifests.some((manifest) => moduleNameOf(manifest) === name) &&
      !unmanaged.some((module) => module.name === name),
  );
  return { ...spec, channel, modules: [...managed, ...unmanaged, ...pending] };
}

/** Returns the runtime's last known spec. The control plane's spec only provides the initial content. */
export function lastRuntimeSpec(kyma: Kyma, manifests: Manifest[]): KymaSpec {
  const remembered = readRecord(kyma, runtimeSpecAnnotation, specSchema);
  if (remembered) return { ...kyma.spec, ...remembered };
  return manifests.length > 0 || kyma.status?.activeChannel ? installedSpec(kyma, manifests) : kyma.spec;
}

/** Picks the spec to act on. If it returns none, the modules stay as they are. */
export function specInForce(
  kyma: Kyma,
  runtimeKyma: Kyma | undefined,
  manifests: Manifest[],
  syncs: boolean,
): { spec?: KymaSpec; problem?: Problem } {
  const last = syncs ? lastRuntimeSpec(kyma, manifests) : kyma.spec;
  const asked = runtimeKyma?.spec ?? last;
  const problem = problemOf(asked);
  if (!problem) return { spec: asked };
  return { spec: problem.state === 'Warning' && !problemOf(last) ? last : undefined, problem };
}

/** Plans a step if the runtime's Kyma must be created, needs its metadata, or has a spec to remember. */
export function runtimeKymaWork(
  kyma: Kyma,
  runtimeKyma: Kyma | undefined,
  spec: KymaSpec,
  { watcherContract }: KymaSettings,
): KymaPlan['runtimeKyma'] {
  const specDigest = runtimeSpecDigest(runtimeKyma ?? { spec });
  if (!runtimeKyma || !carriesMetadata(runtimeKyma, runtimeKymaMetadata(kyma, watcherContract)))
    return { specDigest };
  const remembered = kyma.metadata.annotations?.[runtimeSpecAnnotation];
  if (spec !== runtimeKyma.spec || remembered === runtimeSpecText(spec)) return undefined;
  // The first write can wait, because until then the spec can be rebuilt from the Manifests.
  return { specDigest, canWait: remembered === undefined || undefined };
}
