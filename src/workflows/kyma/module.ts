import {
  type ModulePlan,
  type ReleaseTarget,
  resolveStep,
  resourceStep,
  stepId,
  usersStep,
  writeStep,
} from '../../operations/kyma/rules/plan.js';
import {
  type Change,
  type ObjectRef,
  stalePlan,
  type WaitResult,
  workflowIdOf,
} from '../../engine/operation.js';
import { unpinAction } from '../../engine/progress.js';
import { blocked, inOrder } from '../runner/step.js';
import type { KymaContext, KymaStep } from './types.js';
import { untilGone } from './until-gone.js';
import type { Applied } from '../../activities/kyma/establish.js';

const applyStep = 'apply';

/** The steps of one module. They run beside every other module's, in the same workflow. */
class ModuleBranch {
  private readonly manifest: string;
  /** What this pass's apply found, which saves the later steps an activity each. */
  private applied?: Applied;

  /** `notBefore` names the steps in which other modules claim their objects. Pruning lets them try first. */
  constructor(
    private readonly ref: ObjectRef,
    private readonly module: ModulePlan,
    private readonly notBefore: string[],
    private readonly installed: string | undefined,
  ) {
    this.manifest = module.manifest ?? '';
  }

  steps(): KymaStep[] {
    const { action, problem, name, branch } = this.module;
    const unresolved: KymaStep[] = problem
      ? [blocked(stepId(branch, resolveStep), `${name}: resolve the version`, problem)]
      : [];
    const nextAction = this.module.pinned ? unpinAction(workflowIdOf(this.ref), name) : undefined;
    const advised = (step: KymaStep): KymaStep => ({
      ...step,
      run(context) {
        // Also without a pin, since a step keeps its advice from one plan to the next.
        context.advise({ nextAction });
        return step.run(context);
      },
    });
    return [...unresolved, ...this[action]().map(advised)];
  }

  private install(): KymaStep[] {
    const { ref, manifest, module } = this;
    return this.afterWrite(
      ...this.applying(),
      !!module.createResource &&
        this.step(
          resourceStep,
          'create the default CR',
          async ({ work }) => this.applied?.hasResource || work.createDefaultResource(ref, manifest),
        ),
      !!module.awaitReady &&
        this.step('ready', 'wait until ready', async (context) => {
          while (!this.applied?.ready) {
            const outcome = await context.until((waits) => waits.awaitModuleReady(ref, manifest));
            if (outcome === 'ready') return;
            if (outcome === 'missing') throw stalePlan('a workload is gone');
            await context.work.helpWorkloads(ref, manifest);
          }
        }),
    );
  }

  private remove(): KymaStep[] {
    const { ref, manifest, module } = this;
    const deletion = this.deletion();
    const clearing = inOrder(
      deletion,
      this.step(usersStep, "wait for its users' resources to go", async ({ until }) => {
        await until((waits) => waits.awaitUsersResourcesGone(ref, manifest));
        if (module.inUse && module.apply) throw stalePlan('the operator can now be repaired');
      }),
      this.step(resourceStep, 'delete its custom resources', async (context) => {
        await untilGone(context, ref, async () => {
          for (;;) {
            const { inUse, blocker } = await context.work.deleteModuleResources(ref, manifest);
            if (!inUse) return blocker;
            await context.until((waits) => waits.awaitUsersResourcesGone(ref, manifest));
          }
        });
        // The operator may be being mended alongside, and that must have stopped before it is removed.
        if (module.apply) context.replan();
      }),
      !module.apply &&
        this.step('uninstall', 'delete its objects', (context) => this.pruning(context, 'uninstallModule'), {
          notBefore: this.notBefore,
        }),
      !module.apply && this.step('release', 'release the Manifest', (context) => this.release(context)),
    );
    const mending = this.afterWrite(...(module.inUse ? [] : this.applying()));
    return [
      ...clearing,
      ...mending.map((step) => ({
        ...step,
        after: [...(step.after ?? []), ...(deletion ? [deletion.id] : [])],
      })),
    ];
  }

  private unmanage(): KymaStep[] {
    return [
      this.step('unmanage', 'stop managing it', async ({ work, replan }) => {
        await work.unmanageModule(this.ref, this.manifest);
        replan();
      }),
    ];
  }

  private orphan(): KymaStep[] {
    const message = `orphaned manifest detected: no Kyma refers to ${this.manifest}; delete it to remove the module`;
    return inOrder(
      this.step('orphan', 'report the orphan', ({ work }) =>
        work.reportOrphan(this.ref, this.manifest, message),
      ),
      blocked(stepId(this.module.branch, 'decide'), `${this.module.name}: wait for a decision`, {
        errorClass: 'OrphanedManifest',
        message,
      }),
    );
  }

  /** With the skip label only the Manifest itself is written or deleted, as its Kyma asks. */
  private leave(): KymaStep[] {
    return inOrder(this.writing(), this.deletion());
  }

  private deletion(): KymaStep | undefined {
    const run = ({ work }: KymaContext): Promise<void> => work.deleteManifest(this.ref, this.manifest);
    return this.module.delete
      ? this.step('delete', 'delete the Manifest', run, { milestone: true })
      : undefined;
  }

  /** Its activity goes on to apply the release, if the plan does and nothing must come between. */
  private writing(): KymaStep | undefined {
    const { write, repair, isNew, action, apply } = this.module;
    if (!write) return undefined;
    const goesOn = action === 'install' && !!apply && !repair;
    let attempts = 0;
    const run: KymaStep['run'] = async ({ work, replan }) => {
      attempts += 1;
      await (goesOn ? this.establish(work, write) : work.writeManifest(this.ref, write));
      // By now the steps behind this one have gone ahead with the release before.
      if (repair && attempts > 1) replan();
    };
    const { installed } = this;
    const install = installed && installed !== write.version ? `${installed} →` : 'install';
    const name = `${goesOn ? install : 'write the Manifest for'} ${write.version}`;
    // Until a new module is reported, the Kyma says Ready without it.
    return this.step(writeStep, name, run, { milestone: isNew });
  }

  private async establish(work: KymaContext['work'], write?: ReleaseTarget): Promise<WaitResult> {
    const { manifest, module } = this;
    const result = await work.establishOwnership(this.ref, {
      manifest,
      write,
      createResource: module.createResource,
    });
    if (!result.done) return result;
    this.applied = result.value;
    return { done: true, value: undefined };
  }

  /** A release that cannot be pulled does not keep the one that runs from being repaired. */
  private afterWrite(...steps: (KymaStep | false)[]): KymaStep[] {
    const write = this.writing();
    const [first, ...rest] = inOrder(...steps);
    if (!write || !first) return write ? [write] : inOrder(...steps);
    const lead = this.module.repair ? { notBefore: [write.id] } : { after: [write.id] };
    return [write, { ...first, ...lead }, ...rest];
  }

  private applying(): (KymaStep | false)[] {
    const { module } = this;
    return [
      !!module.apply &&
        this.step(
          applyStep,
          `apply (${module.apply})`,
          async ({ advance }) => this.applied ?? advance((work) => this.establish(work)),
        ),
      !!module.prune &&
        this.step(
          'prune',
          'prune',
          async (context) => this.applied?.pruned || this.pruning(context, 'pruneModule'),
          {
            notBefore: this.notBefore,
          },
        ),
    ];
  }

  private pruning(context: KymaContext, activity: 'pruneModule' | 'uninstallModule'): Promise<void> {
    return untilGone(context, this.ref, async () => {
      const round = await context.work[activity](this.ref, this.manifest);
      if ('inUse' in round) throw stalePlan('the module is in use again');
      if (round.handedOver) context.replan();
      return round.blocker;
    });
  }

  private async release({ work, sleepUntil, replan }: KymaContext): Promise<void> {
    const holders = await work.releaseManifest(this.ref, this.manifest);
    if (!holders) throw stalePlan('the Manifest is not ready to go');
    if (holders.length > 0)
      await sleepUntil(undefined, `waiting as other finalizers are present: [${holders.join(' ')}]`);
    // It was asked for again while it was being removed, or someone else deleted its Manifest.
    if (this.module.entry ? this.module.entry.wanted && !this.module.problem : !this.module.delete) replan();
  }

  private step(id: string, name: string, run: KymaStep['run'], more?: Partial<KymaStep>): KymaStep {
    const { branch, key } = this.module;
    return { id: stepId(branch, id), name: `${this.module.name}: ${name}`, key, run, ...more };
  }
}

/** `after` names the steps that a module's first write needs. */
export function moduleSteps(
  ref: ObjectRef,
  modules: ModulePlan[],
  after: string[],
  versions?: Change[],
): KymaStep[] {
  const claiming = modules.filter(({ action, apply }) => action === 'install' && apply);
  return modules.flatMap((module) => {
    const claims = claiming
      .filter((other) => other !== module)
      .map(({ branch }) => stepId(branch, applyStep));
    const installed = versions?.find((each) => each.module === module.name)?.from;
    const steps = new ModuleBranch(ref, module, claims, installed).steps();
    return steps.map((step, index) => ({
      ...step,
      after: step.blockedBy ? step.after : [...(step.after ?? []), ...after],
      milestone: step.milestone ?? index === steps.length - 1,
    }));
  });
}
