import {
  type KymaPlan,
  type Part,
  problemStepId,
  stepId,
  writeStep,
} from '../../operations/kyma/rules/plan.js';
import { type ObjectRef, stalePlan } from '../../engine/operation.js';
import { blocked, inOrder } from '../runner/step.js';
import { moduleSteps } from './module.js';
import type { KymaStep } from './types.js';

const adopted = stepId('kyma', 'adopt');
const runtimeKymaSynced = stepId('kyma', 'runtime');
const synced = (part: Part): string => stepId(part, 'sync');

function watcherSteps(ref: ObjectRef, { watcher, parts }: KymaPlan): KymaStep[] {
  if (!watcher) return [];
  return inOrder(
    watcher.issue && {
      id: stepId('watcher', 'certificate'),
      name: 'Issue the certificate',
      after: [adopted],
      run: ({ work }) => work.issueCertificate(ref),
    },
    (watcher.issue || watcher.rotate) && {
      id: stepId('watcher', 'rotation'),
      name: 'Check for a CA rotation',
      run: ({ work }) => work.checkCaRotation(ref),
    },
    parts.includes('watcher') && {
      id: synced('watcher'),
      name: "Apply the watcher's resources",
      after: [adopted, synced('namespace')],
      async run({ work, until }) {
        while (!(await work.applyWatcherResources(ref))) await until((waits) => waits.awaitCertificate(ref));
      },
    },
    watcher.awaitReady && {
      id: stepId('watcher', 'ready'),
      name: 'Wait for the watcher',
      milestone: true,
      async run({ until, replan }) {
        await until((waits) => waits.awaitWatcherReady(ref));
        // A new certificate has its own renewal time. And until now nothing reported the runtime's edits.
        replan();
      },
    },
  );
}

/** It belongs to no module's branch, because a module that waits for a newer version is Ready all the same. */
function rolloutStep(ref: ObjectRef, { modules, watcher }: KymaPlan): KymaStep | false {
  const needs = [watcher, ...modules].flatMap((each) => each?.need ?? []);
  const unheard = needs.filter(({ seen }) => seen !== undefined);
  const asleep = needs.filter(({ wake }) => wake).map(({ rollout }) => rollout);
  return (
    needs.length > 0 && {
      id: stepId('kyma', 'rollouts'),
      name: 'Wait for the rollouts',
      // A rollout learns what the runtime runs from these writes.
      notBefore: [synced('watcher'), ...modules.map(({ branch }) => stepId(branch, writeStep))],
      async run({ work, until, replan }) {
        if (asleep.length > 0) await work.wakeRollouts(ref, asleep);
        if (unheard.length === 0) return;
        await until((waits) => waits.awaitRolloutRecords(ref, unheard));
        replan();
      },
    }
  );
}

export function reconcileSteps(plan: KymaPlan, ref: ObjectRef): KymaStep[] {
  const { problem, adopt, parts, runtimeKyma, modules, reviewKept } = plan;
  const sync = (part: Exclude<Part, 'watcher'>, name: string, after: string[]): KymaStep | false =>
    parts.includes(part) && {
      id: synced(part),
      name,
      after: [adopted, ...after],
      run: ({ work }) => work.syncRuntimePart(ref, part, plan.catalog),
    };
  const base = [synced('namespace'), synced('crds')];

  const ofModules = moduleSteps(
    ref,
    modules,
    [adopted, synced('namespace'), runtimeKymaSynced],
    plan.versions,
  );
  const steps: (KymaStep | false | undefined)[] = [
    problem && blocked(problemStepId, 'Check the Kyma', problem),
    adopt && {
      id: adopted,
      name: 'Add the finalizer',
      milestone: true,
      run: ({ work }) => work.adoptKyma(ref),
    },
    sync('namespace', 'Sync the namespace', []),
    sync('crds', 'Sync the CRDs', []),
    sync('pullSecret', 'Sync the image pull secret', [synced('namespace')]),
    runtimeKyma && {
      id: runtimeKymaSynced,
      name: "Sync the runtime's Kyma",
      after: [adopted, ...base],
      async run(context) {
        if (!(await context.work.syncRuntimeKyma(ref, runtimeKyma.specDigest)))
          throw stalePlan("the runtime's spec changed");
      },
    },
    sync('catalog', 'Sync the catalog', base),
    ...watcherSteps(ref, plan),
    ...ofModules,
    rolloutStep(ref, plan),
    reviewKept && {
      id: stepId('kyma', 'kept'),
      name: 'Review the kept objects',
      // A module may be about to ship one again.
      notBefore: ofModules.map(({ id }) => id),
      run: ({ work }) => work.reviewKept(ref),
    },
  ];
  return steps.filter((step) => !!step);
}
