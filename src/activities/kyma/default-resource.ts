// A module's default CR: making it, and what it says of the release.
import { z } from 'zod';
import { recordOf } from '../../operations/kyma/rules/inventory.js';
import {
  createdForAnnotation,
  defaultResourceOf,
  isSkipped,
  moduleNameOf,
} from '../../operations/kyma/rules/manifest.js';
import { finalizers, managers } from '../../operations/kyma/rules/names.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { resourceWasCreated } from '../../operations/kyma/rules/work.js';
import { describe, isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { addFinalizers } from '../../lib/kube/edits.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { assertStillOwner } from '../runner/ownership.js';
import { markAdopted } from './adoption.js';
import type { KymaDeps } from './deps.js';

export async function createDefaultResource(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const manifest = await deps.store.manifest(ref, name);
  if (manifest) await createResourceFor(deps, ref, manifest);
}

export async function createResourceFor(deps: KymaDeps, ref: ObjectRef, manifest: Manifest): Promise<void> {
  const { controlPlane, runtimes } = deps;
  const resource = defaultResourceOf(manifest);
  if (!resource || resourceWasCreated(manifest) || isDeleting(manifest) || isSkipped(manifest)) return;
  await assertStillOwner();
  const { client: runtime } = await runtimes.claim(ref);
  const annotations = { ...resource.metadata.annotations, [createdForAnnotation]: moduleNameOf(manifest) };
  const marked = { ...resource, metadata: { ...resource.metadata, annotations } };
  await ((await runtime.get(resource, { metadataOnly: true }))
    ? markAdopted(runtime, [resource])
    : runtime.create(marked, { manager: managers.moduleResource }));
  await addFinalizers(controlPlane, manifest, [finalizers.moduleResource], managers.moduleResource);
}

/** What the default CR says, if its state is Error. */
export async function errorOfResource(runtime: KubeClient, manifest: Manifest): Promise<string | undefined> {
  const id = manifest.spec.resource;
  const live = id && (await runtime.get(id));
  const { state, conditions } = (live?.status ?? {}) as { state?: unknown; conditions?: unknown };
  if (!live || state !== 'Error') return undefined;
  const why = z
    .array(z.object({ status: z.unknown(), message: z.string().optional() }))
    .safeParse(conditions);
  const message = why.data?.find(({ status }) => status === 'False')?.message;
  return `${describe(live)} is in state Error${message ? `: ${message}` : ''}`;
}

/** Asked just before a release is applied: the earlier one under which the default CR turned to Error. */
export async function erringUnder(runtime: KubeClient, manifest: Manifest): Promise<string | undefined> {
  const record = recordOf(manifest);
  if (!record?.version) return undefined;
  // A read may need a conversion webhook that this very release mends.
  const error = await errorOfResource(runtime, manifest).catch(unlessUnreachable(undefined));
  return error && (record.erringUnder ?? record.revision ?? record.version);
}
