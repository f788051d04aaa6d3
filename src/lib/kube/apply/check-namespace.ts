// Validates an object whose namespace the release has yet to create or change.
import { ApiError } from '../errors.js';
import { groupKindOf } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { withValue } from './fields.js';
import { freeAddresses, isAllocationError } from './free-addresses.js';
import { ignoreRefusal, isInvalid, isMalformed } from './refusals.js';
import type { Release } from './release.js';
import type { Remedy } from './types.js';
import { unstamped } from './stamp.js';

const apiVersion = 'admissionregistration.k8s.io/v1';
const deniedByPolicy = /ValidatingAdmissionPolicy '([^']+)' with binding '([^']+)'/;

/** Matches a policy or binding that depends on the namespace, where `paramRef` is also looked up. */
const readsNamespace = /namespaceObject|\.namespace\b|"namespaceSelector":\{"|"paramRef"/;

/** The labels and annotations in which two states of a namespace differ. */
export function changedKeysOf(before: KubeObject, after: KubeObject): string[] {
  return (['labels', 'annotations'] as const).flatMap((field) => {
    const [old = {}, next = {}] = [before, after].map((each) => unstamped(each).metadata[field]);
    return Object.keys({ ...old, ...next }).filter((key) => old[key] !== next[key]);
  });
}

/** Dry-runs the object in a namespace that every cluster has. */
export async function checkInSubstitute(release: Release, object: KubeObject): Promise<Remedy | undefined> {
  const moved = (each: KubeObject): KubeObject => withValue(each, ['metadata', 'namespace'], 'default');
  const create = (each: KubeObject): Promise<void> => release.checkCreation(moved(each));
  const options = { manager: release.options.manager, dryRun: true };
  try {
    // Only an apply rejects unknown fields, but it may merge with an object of the same name in `default`. In
    // that case, or if the result is invalid, a dry-run create decides.
    const result = await release
      .pass(() => release.client.apply(moved(object), options))
      .catch((error: unknown) => {
        if (!isInvalid(error)) throw error;
      });
    if (!result || result.metadata.resourceVersion) await create(object);
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError && isAllocationError(object, error))) throw error;
    return freeAddresses(release, object, error, create);
  }
}

/** The policy and the binding that denied a request, as text. Undefined if they cannot be read. */
async function policyText(client: KubeClient, policy: string, binding: string): Promise<string | undefined> {
  const found = await Promise.all([
    client.get({ apiVersion, kind: 'ValidatingAdmissionPolicy', metadata: { name: policy } }),
    client.get({ apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata: { name: binding } }),
  ]).catch(ignoreRefusal);
  return found?.every(Boolean) ? JSON.stringify(found.map((each) => each?.spec)) : undefined;
}

/**
 * Whether a refusal might go away once the release has created or changed the namespace. `change` lists the
 * changed keys of an existing namespace. A webhook's logic is unknown, so its refusal always might.
 */
export async function hingesOnNamespace(
  client: KubeClient,
  object: KubeObject,
  error: unknown,
  change: 'created' | string[],
): Promise<boolean> {
  if (!(error instanceof ApiError) || isMalformed(error)) return false;
  const [, policy, binding] = deniedByPolicy.exec(error.message) ?? [];
  if (policy && binding) {
    const text = await policyText(client, policy, binding);
    if (text === undefined) return true;
    return change === 'created' ? readsNamespace.test(text) : change.some((key) => text.includes(key));
  }
  // Of the built-in plugins, only those for pods read a namespace's labels and annotations.
  return change === 'created' || error.message.includes('webhook') || groupKindOf(object) === 'Pod';
}
