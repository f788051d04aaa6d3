import type { RuntimeTarget } from '../../activities/kyma/deletion.js';
import { type KymaPlan, stepId } from '../../operations/kyma/rules/plan.js';
import type { ObjectRef } from '../../engine/operation.js';
import { inOrder } from '../runner/step.js';
import { moduleSteps } from './module.js';
import type { KymaStep } from './types.js';
import { untilGone } from './until-gone.js';

const step = (id: string, name: string, run: KymaStep['run'], after?: string[]): KymaStep => ({
  id: stepId('deletion', id),
  name,
  after,
  run,
});

const certificateRemoval = (ref: ObjectRef): KymaStep =>
  step('certificate', 'Delete the certificate', ({ work }) => work.removeCertificate(ref));

function runtimeTearDown(ref: ObjectRef, marked: KymaStep): KymaStep[] {
  const remove = (target: RuntimeTarget, name: string): KymaStep =>
    step(target, name, (context) =>
      untilGone(context, ref, () => context.work.deleteFromRuntime(ref, target)),
    );
  return inOrder(
    step(
      'runtime-state',
      "Mark the runtime's Kyma as deleting",
      ({ work }) => work.markRuntimeKymaDeleting(ref),
      [marked.id],
    ),
    step('watcher', "Delete the watcher's resources", (context) =>
      untilGone(context, ref, () => context.work.removeWatcherResources(ref)),
    ),
    remove('DeleteSkrModuleTemplateCrd', "Delete the runtime's ModuleTemplates"),
    remove('DeleteSkrModuleReleaseMetaCrd', "Delete the runtime's ModuleReleaseMetas"),
    remove('DeleteSkrKyma', "Delete the runtime's Kyma"),
    remove('DeleteSkrKymaCrd', "Delete the runtime's Kyma CRD"),
  );
}

function purgeSteps(ref: ObjectRef, purgeAt: string | undefined, tearDown: KymaStep[]): KymaStep[] {
  return inOrder(
    !!purgeAt && {
      ...step('purge', "Purge the runtime's finalizers", async ({ work, sleepUntil }) => {
        await sleepUntil(purgeAt, `waiting until ${purgeAt} to purge`);
        await work.purgeRuntime(ref);
      }),
      // An operator puts its finalizer back on a resource that is not being deleted yet.
      notBefore: tearDown.map(({ id }) => id),
    },
    step('purge-finalizer', 'Remove the purge finalizer', ({ work }) => work.releasePurgeFinalizer(ref)),
  );
}

export function deletionSteps({ modules, syncs, deletion }: KymaPlan, ref: ObjectRef): KymaStep[] {
  const marked = step('state', 'Mark the Kyma as deleting', ({ work }) => work.markKymaDeleting(ref));
  // A Manifest with the skip label holds the Kyma for as long as it has that label.
  const skipped = modules
    .filter(({ action, manifest }) => action === 'leave' && manifest)
    .map(({ name, manifest }) =>
      step(`skipped/${manifest}`, `${name}: wait for the Manifest to go`, ({ sleepUntil }) =>
        sleepUntil(undefined, `Manifest ${manifest} has the skip-reconciliation label`),
      ),
    );
  // A module whose operator is being mended has steps still to come, in a later plan.
  const complete = modules.every(({ apply }) => !apply);
  const tearDown = [
    marked,
    ...moduleSteps(ref, modules, [marked.id]),
    ...skipped,
    certificateRemoval(ref),
    ...(syncs && deletion?.tearDown ? runtimeTearDown(ref, marked) : []),
  ];
  const wroteToRuntime = (syncs && !!deletion?.tearDown) || modules.length > 0;
  const release = inOrder(
    wroteToRuntime &&
      step('record', "Delete the runtime's record", ({ work }) =>
        work.deleteFromRuntime(ref, 'DeleteRuntimeRecord'),
      ),
    step('release', 'Remove the finalizer', ({ work }) => work.releaseKyma(ref)),
  ).map((each) => ({ ...each, after: [...(each.after ?? []), ...tearDown.map(({ id }) => id)] }));
  return [
    ...tearDown,
    ...(complete ? release : []),
    ...(deletion?.purge ? purgeSteps(ref, deletion.purgeAt, tearDown) : []),
  ];
}

/** For a Kyma that is already gone: it may have left a certificate, and Manifests. */
export const cleanUpSteps = ({ modules }: KymaPlan, ref: ObjectRef): KymaStep[] => [
  certificateRemoval(ref),
  ...moduleSteps(ref, modules, []),
];
