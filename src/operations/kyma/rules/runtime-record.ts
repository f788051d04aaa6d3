// The runtime's record says which Kyma owns it and which releases it was given. It is stored on the runtime,
// so after a restore of either cluster it disagrees with the control plane's records.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { parseRecord } from '../../../engine/annotations.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { ObjectRef } from '../../../engine/operation.js';
import { type InventoryRecord, recordOf } from './inventory.js';
import { annotations, runtimeNamespace } from './names.js';
import { isDowngrade } from './resolve.js';
import type { Manifest, Problem, RuntimeRecord } from './types.js';

export const runtimeRecordId = idOf(kinds.ConfigMap, 'pawl-record', runtimeNamespace);

export const ownerKey = 'kyma';
export const ownerValue = ({ namespace, name }: ObjectRef): string => `${namespace}/${name}`;

/** Finds the owning Kyma. Without a record, as under Lifecycle Manager, the runtime's own Kyma names it. */
export function ownerOf(record: RuntimeRecord | undefined, runtimeKyma?: KubeObject): ObjectRef | undefined {
  const stored = runtimeKyma?.metadata.annotations;
  const text =
    record?.data?.[ownerKey] ?? stored?.[annotations.ownedBy] ?? stored?.[annotations.legacyOwnedBy];
  const [, namespace, name] =
    /^([a-z0-9-]{1,63})\/([a-z0-9][a-z0-9.-]{0,252})$/.exec(text?.trim() ?? '') ?? [];
  return namespace && name ? { kind: 'kyma', namespace, name } : undefined;
}

// The runtime's users can edit the record, so every field has a size limit.
const text = z.string().max(256);
const deliverySchema = z.object({
  version: text.optional(),
  /** Absent if the revision equals the version. */
  revision: text.optional(),
  layer: z
    .string()
    .regex(/^[a-z0-9]+:[0-9a-f]{32,128}$/)
    .optional()
    .catch(undefined),
  /** The `since` of the Manifest's record. */
  since: z.number().min(0).max(1e14),
  /** The Manifest's name and the kinds of its inventory, by which the objects can be found again. */
  manifest: text,
  kinds: z.array(z.object({ apiVersion: text, kind: text })).max(500),
});

/** The release of a module that Pawl last began to write to the runtime. */
export type Delivery = z.infer<typeof deliverySchema>;

export const deliveryKey = (module: string): string => `module.${module}`;

export const deliveryOf = (record: RuntimeRecord | undefined, module: string): Delivery | undefined =>
  parseRecord(record?.data?.[deliveryKey(module)], deliverySchema);

export const agrees = (delivery: Delivery | undefined, manifest: Manifest): boolean =>
  delivery?.since === recordOf(manifest)?.since;

/** Returns a time later than both records' `since`, even if the clocks disagree. */
export const nextSince = (delivery: Delivery | undefined, manifest: Manifest, now: number): number =>
  Math.max(now, (delivery?.since ?? 0) + 1, (recordOf(manifest)?.since ?? 0) + 1);

/** The highest version that was ever written under this record. */
export function highestVersionOf(record: InventoryRecord | undefined): string | undefined {
  const { version, highest } = record ?? {};
  return highest && isDowngrade(highest, version ?? '') ? highest : version;
}

/** The version that the runtime was last given, if the control plane has forgotten that. */
export function forgottenVersion(
  delivery: Delivery | undefined,
  manifest: Manifest | undefined,
): string | undefined {
  const record = manifest && recordOf(manifest);
  if (!delivery?.version) return undefined;
  // A runtime restored from backup may run a release that this Manifest never had, as after a reinstall.
  const isUnknown =
    !!record &&
    delivery.since !== record.since &&
    isDowngrade(delivery.version, highestVersionOf(record) ?? '');
  return delivery.since > (record?.since ?? 0) || isUnknown ? delivery.version : undefined;
}

/** Refuses a version below one that the runtime was given and the control plane has forgotten. */
export function forgottenUpgrade(
  delivery: Delivery | undefined,
  manifest: Manifest | undefined,
  version: string | undefined,
): Problem | undefined {
  const forgotten = forgottenVersion(delivery, manifest);
  if (!forgotten || !isDowngrade(forgotten, version ?? '')) return undefined;
  const cause = `the runtime runs a higher version (${forgotten}) than the control plane has on record`;
  return {
    errorClass: 'DowngradeRefused',
    state: 'Warning',
    message: `refusing to go back to ${version}: ${cause}, as after a restore`,
  };
}
