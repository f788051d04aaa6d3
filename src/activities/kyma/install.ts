// What follows a module's apply: its default CR, and the wait for its workload.
import { recordOf } from '../../domain/kyma/inventory.js';
import {
  createdForAnnotation,
  defaultResourceOf,
  isSkipped,
  moduleNameOf,
} from '../../domain/kyma/manifest.js';
import { waitingForReadiness } from '../../domain/kyma/module-status.js';
import { finalizers, managers } from '../../domain/kyma/names.js';
import { resourceWasCreated } from '../../domain/kyma/work.js';
import { describe, isDeleting } from '../../domain/objects.js';
import type { ObjectRef, WaitResult } from '../../domain/operation.js';
import { troubleOf } from '../../domain/workload.js';
import { addFinalizers } from '../../kube/edits.js';
import { PawlError } from '../../support/errors.js';
import { assertStillOwner } from '../runtime/ownership.js';
import { pollUntil, waitingFor } from '../runtime/waits.js';
import { markAdopted } from './adoption.js';
import type { KymaDeps } from './deps.js';
import { judgeWorkload } from './probe.js';

export async function createDefaultResource(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { controlPlane, store, runtimes } = deps;
  const manifest = await store.manifest(ref, name);
  const resource = manifest && defaultResourceOf(manifest);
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

/** Done with false if the workload has gone, which only another apply can mend. */
export async function awaitModuleReady(
  { store, runtimes }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<WaitResult<boolean>> {
  const [manifest, { client: runtime }] = await Promise.all([
    store.manifest(ref, name),
    runtimes.require(ref),
  ]);
  const id = manifest && recordOf(manifest)?.workload;
  if (!id) return { done: true, value: !!manifest };
  return pollUntil(async () => {
    const workload = await runtime.get(id);
    const state = workload && (await judgeWorkload(runtime, workload));
    const trouble = workload && troubleOf(workload);
    const cause = [describe(id), trouble].filter(Boolean).join(': ');
    if (state === 'Error') throw new PawlError('ModuleUnhealthy', `manager is in error state: ${cause}`);
    if (state !== 'Processing') return { done: true, value: !!workload };
    return waitingFor(trouble ? `${waitingForReadiness}: ${cause}` : waitingForReadiness);
  });
}
