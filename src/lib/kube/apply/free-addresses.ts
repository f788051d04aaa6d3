// Frees a fixed node port or cluster IP that moves from one of the release's Services to another.
import { mapLimited } from '../../concurrency.js';
import type { ApiError } from '../errors.js';
import { describe, keyOf } from '../objects.js';
import type { KubeObject, ObjectId } from '../types.js';
import { addressesOf, isService, withoutAddresses } from './addresses.js';
import { ignoreRefusal, refusal } from './refusals.js';
import type { Release } from './release.js';
import type { Remedy } from './types.js';
import { objectionTo, remove } from './replace.js';

const dryRun = { dryRun: true };

export const isAllocationError = (object: KubeObject, error: ApiError): boolean =>
  isService(object) && error.message.includes('already allocated');

interface Holder {
  addresses: unknown[];
  note: string;
  letGo(): Promise<unknown>;
}

/** Plans how a Service frees the wanted addresses: it is deleted if departing, else applied first. */
async function holderOf(release: Release, id: ObjectId, wanted: unknown[]): Promise<Holder | undefined> {
  const live = await release.client.get(id);
  const addresses = live ? addressesOf(live).filter((address) => wanted.includes(address)) : [];
  if (!live || addresses.length === 0) return undefined;
  const shipped = release.objects.find((object) => object === id);
  if (shipped) {
    const result = await release.apply(shipped, dryRun).catch(ignoreRefusal);
    if (!result || addressesOf(result).some((address) => addresses.includes(address))) return undefined;
    return { addresses, note: `${describe(id)} is changed first`, letGo: () => release.apply(shipped) };
  }
  const objection = await objectionTo(release, id, live);
  if (objection) throw refusal(`${describe(id)} holds its address, and is kept because ${objection}`);
  return { addresses, note: `${describe(id)} is deleted first`, letGo: () => remove(release, live) };
}

/** `judge` must throw unless the server would accept the Service without the addresses to be freed. */
export async function freeAddresses(
  release: Release,
  service: KubeObject,
  error: ApiError,
  judge: (rest: KubeObject) => Promise<unknown> = (rest) => release.apply(rest, dryRun),
): Promise<Remedy> {
  const others = [...(release.options.departing ?? []), ...release.objects].filter(
    (id) => isService(id) && keyOf(id) !== keyOf(service),
  );
  const found = await mapLimited(others, 4, (id) => holderOf(release, id, addressesOf(service)));
  const holders = found.filter((holder) => holder !== undefined);
  if (holders.length === 0) throw error;
  await judge(
    withoutAddresses(
      service,
      holders.flatMap(({ addresses }) => addresses),
    ),
  );
  return {
    note: `to free its address, ${holders.map(({ note }) => note).join(', and ')}`,
    run: () => mapLimited(holders, 1, (holder) => holder.letGo()),
  };
}
