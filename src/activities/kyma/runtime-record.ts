// Reads and writes the record that a runtime keeps of its owner and its releases.
import { kymaKinds, runtimeNamespace } from '../../operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../operations/kyma/rules/runtime-objects.js';
import {
  type Delivery,
  deliveryKey,
  ownerKey,
  ownerOf,
  ownerValue,
  runtimeRecordId,
} from '../../operations/kyma/rules/runtime-record.js';
import type { RuntimeRecord } from '../../operations/kyma/rules/types.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';

export interface Runtime {
  client: KubeClient;
  /** `abandoned`: its owning Kyma is gone. `shared`: it is the control plane itself, with no record. */
  standing: 'ours' | 'unclaimed' | 'abandoned' | 'shared';
  record?: RuntimeRecord;
}

const options = { manager: 'pawl' };
const metadataOnly = { metadataOnly: true };

export async function checkOwnership(
  controlPlane: KubeClient,
  client: KubeClient,
  ref: ObjectRef,
): Promise<Runtime> {
  const record = await client.get<RuntimeRecord>(runtimeRecordId);
  const owner = ownerOf(record) ?? ownerOf(undefined, await client.get(runtimeKymaId, metadataOnly));
  if (!owner) return { client, record, standing: 'unclaimed' };
  if (ownerValue(owner) === ownerValue(ref)) return { client, record, standing: 'ours' };
  if (!(await controlPlane.get(idOf(kymaKinds.Kyma, owner.name, owner.namespace), metadataOnly)))
    return { client, record, standing: 'abandoned' };
  throw new PawlError('WrongCluster', `the access Secret opens the runtime of Kyma ${ownerValue(owner)}`);
}

/** Claims the runtime for a Kyma. If two Kymas claim it at once, one gets a conflict. */
export async function recordOwner(runtime: Runtime, ref: ObjectRef): Promise<Runtime> {
  const { client, record, standing } = runtime;
  const data = { [ownerKey]: ownerValue(ref) };
  if (standing === 'shared' || record?.data?.[ownerKey] === data[ownerKey]) return runtime;
  if (record) {
    const patch = { metadata: { resourceVersion: record.metadata.resourceVersion }, data };
    return { client, standing: 'ours', record: await client.patch<RuntimeRecord>(record, patch, options) };
  }
  const namespace = idOf(kinds.Namespace, runtimeNamespace);
  if (!(await client.get(namespace, metadataOnly))) await client.create(namespace, options);
  const created = await client.create<RuntimeRecord>({ ...runtimeRecordId, data }, options);
  return { client, standing: 'ours', record: created };
}

/** Records the release that a module was given. Null removes the module from the record. */
export async function recordDelivery(
  { client, record }: Runtime,
  module: string,
  delivery: Delivery | null,
): Promise<void> {
  const [key, text] = [deliveryKey(module), delivery && JSON.stringify(delivery)];
  if (!record || (record.data?.[key] ?? null) === text) return;
  await client.patch(record, { metadata: { uid: record.metadata.uid }, data: { [key]: text } }, options);
}
