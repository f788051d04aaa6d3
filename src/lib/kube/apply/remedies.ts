// Finds a remedy for an apply that the server refuses because of what is already in the cluster.
import { ApiError } from '../errors.js';
import type { KubeObject } from '../types.js';
import { freeAddresses, isAllocationError } from './free-addresses.js';
import { clearLeftovers, dropKubectlFields } from './leftovers.js';
import { isInvalid } from './refusals.js';
import type { Release } from './release.js';
import { replaceObject } from './replace.js';
import type { Remedy } from './types.js';

/** Throws the error, or a clearer one, if nothing helps. */
export async function remedyFor(release: Release, object: KubeObject, error: unknown): Promise<Remedy> {
  if (error instanceof ApiError && isAllocationError(object, error))
    return freeAddresses(release, object, error);
  if (!isInvalid(error)) throw error;
  const live = await release.client.get(object);
  if (!live) throw error;
  return (
    (await clearLeftovers(release, object, live, error)) ??
    (await dropKubectlFields(release, object, live)) ??
    (await replaceObject(release, object, live, error))
  );
}
