import { Context } from '@temporalio/activity';
import { convergedOf, holdOf, stalenessOf } from '../../engine/annotations.js';
import { idOf } from '../../lib/kube/objects.js';
import {
  progressQuery,
  workflowIdOf,
  type Basis,
  type ObjectRef,
  type Progress,
  type Report,
} from '../../engine/operation.js';
import { describeOpenRun } from '../../engine/temporal/runs.js';
import { isFailing } from '../../engine/progress.js';
import { dueChores } from '../../operations/shoot/rules/chores.js';
import {
  hasRunOutOfRetries,
  inputsOf,
  isRateLimitOver,
  isResponsible,
  operationTypeOf,
  stopReasonOf,
} from '../../operations/shoot/rules/decide.js';
import { moveDutyOf, ownerOf } from '../../operations/shoot/rules/move.js';
import { chorePrefix, type Chore, type ShootPlan } from '../../operations/shoot/rules/plan.js';
import { authoredGenerationOf } from '../../operations/shoot/rules/record.js';
import { progressRefusal, reportedStatus } from '../../operations/shoot/rules/report.js';
import { requestsAnnotation, requestsOf, withAnnotations } from '../../operations/shoot/rules/requests.js';
import { gardenKinds, type Seed, type Shoot } from '../../operations/shoot/rules/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { messageOf } from '../../lib/errors.js';
import type { Finding, OperationHandler } from '../../engine/handler.js';
import { refreshCluster } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import { shootExpiries } from './expiries.js';
import { findSeed, readLandscape, type Landscape } from './garden.js';
import { updateHealth } from './health.js';
import { planShoot, readChoreInputs, specDigestsOf } from './planner.js';
import { editShoot, editStatus, findShoot, refOf } from './store.js';

const shootsCheckedAtOnce = 20;
const queryDeadlineMs = 5000;

async function report(deps: ShootDependencies, shoot: Shoot, news: Report<ShootPlan>): Promise<void> {
  if (news.plan && news.plan.shoot.uid !== shoot.metadata.uid) return;
  const { seedName, rules } = deps.settings;
  const statusOf = (live: Shoot): Shoot['status'] =>
    (ownerOf(live) ?? seedName) === seedName ? reportedStatus(live, news, rules, new Date()) : undefined;
  if (!statusOf(shoot)) return;
  const reason = news.plan?.run && progressRefusal(shoot, new Date());
  if (reason) deps.log.info({ reason }, 'progress is not reported');
  const reported = await editStatus(deps.garden, refOf(shoot), statusOf).catch(async (error: unknown) => {
    if (await findShoot(deps.garden, refOf(shoot))) throw error;
  });
  const { state, description } = reported?.status?.lastOperation ?? {};
  if (!reported || (state !== 'Error' && state !== 'Failed')) return;
  const failure = { Delete: 'DeleteError', Migrate: 'MigrationPreparationFailed' }[
    operationTypeOf(shoot) as string
  ];
  if (description !== shoot.status?.lastOperation?.description)
    await deps.events.warning(reported, failure ?? 'ReconcileError', description);
  // Extensions stop work on a shoot whose Cluster shows it as failed.
  if (state === 'Failed') await refreshCluster(deps, reported);
}

/** Removes any `retry` annotation, so that only one written after the cancellation releases the hold. */
async function basisAtHold(
  { garden }: ShootDependencies,
  shoot: Shoot,
  { specs, deleting }: Basis,
  plan: ShootPlan | undefined,
): Promise<Basis> {
  const live = await editShoot(garden, refOf(shoot), (each) => {
    const others = requestsOf(each).filter((request) => request !== 'retry');
    return requestsOf(each).includes('retry') ? withAnnotations(each, requestsAnnotation(others)) : each;
  });
  const unedited =
    plan?.shoot.uid === live.metadata.uid && authoredGenerationOf(live) <= (plan?.generation ?? 0);
  const planned = !unedited && specs.spec ? { spec: specs.spec } : undefined;
  return { specs: { ...specDigestsOf(live), ...planned }, deleting };
}

/** Drops the chores that the run is already retrying, because a signal would interrupt its waits. */
async function withoutFailing(shoot: Shoot, chores: Chore[]): Promise<Chore[]> {
  if (chores.length === 0 || convergedOf(shoot)) return chores;
  const { client } = Context.current();
  const { namespace, name } = shoot.metadata;
  const run = client.workflow.getHandle(workflowIdOf({ kind: 'shoot', namespace, name }));
  const progress = await client
    .withDeadline(Date.now() + queryDeadlineMs, () => run.query<Progress>(progressQuery))
    .catch(() => undefined);
  const failing = progress?.steps.filter(isFailing).map(({ id }) => id) ?? [];
  return chores.filter((chore) => !failing.includes(`${chorePrefix}${chore}`));
}

/** Returns why the sweep should signal a Shoot. An open run has no due time, so chores are checked too. */
async function reasonToRun(
  deps: ShootDependencies,
  shoot: Shoot,
  seed: Seed | undefined,
): Promise<string | undefined> {
  const { rules } = deps.settings;
  const now = new Date();
  if (holdOf(shoot)) return undefined;
  if (isRateLimitOver(shoot, now)) return 'the rate limit should be over';
  if (hasRunOutOfRetries(shoot, rules, now)) return 'the time for retries is over';
  const stale = convergedOf(shoot) && stalenessOf(shoot, inputsOf(shoot, seed, rules), now);
  return stale ?? (await withoutFailing(shoot, dueChores(await readChoreInputs(deps, shoot), now)))[0];
}

export function createShootHandler(deps: ShootDependencies): OperationHandler<Shoot, ShootPlan> {
  const { garden, settings, log } = deps;
  const read = ({ name, namespace }: ObjectRef): Promise<Shoot | undefined> =>
    garden.get<Shoot>(idOf(gardenKinds.Shoot, name, namespace));

  async function probe(
    ref: ObjectRef,
    seed: Seed | undefined,
    landscape: Promise<Landscape>,
  ): Promise<Finding[]> {
    try {
      const shoot = await read(ref);
      if (!shoot) return [];
      if (ownerOf(shoot) !== settings.seedName) {
        const duty = !stopReasonOf(shoot, seed, settings.rules) && moveDutyOf(shoot, settings.seedName);
        const lost = duty && !(await describeOpenRun(Context.current().client, workflowIdOf(ref)));
        return lost ? [{ ref, reason: 'a move is waiting' }] : [];
      }
      const reason = await reasonToRun(deps, shoot, seed);
      await updateHealth(deps, shoot, landscape);
      return reason ? [{ ref, reason }] : [];
    } catch (error) {
      log.warn({ workflowId: workflowIdOf(ref), error: messageOf(error) }, 'could not check a shoot');
      return [];
    }
  }

  return {
    home: garden,
    read,
    specDigests: (shoot) => Promise.resolve(specDigestsOf(shoot)),
    basisAtHold: (shoot, planned, plan) => basisAtHold(deps, shoot, planned, plan),
    certificateExpiries: (shoot) => shootExpiries(deps, shoot),
    plan: (ref, shoot, context) => planShoot(deps, ref, shoot, context),
    report: (shoot, news) => report(deps, shoot, news),
    sweep: {
      list: async () =>
        (await garden.list<Shoot>(gardenKinds.Shoot))
          .filter(
            (shoot) => isResponsible(shoot, settings.seedName, []) || moveDutyOf(shoot, settings.seedName),
          )
          .map(({ metadata: { namespace, name } }) => ({ kind: 'shoot', namespace, name })),
      async probe(refs) {
        const seed = await findSeed(deps);
        const landscape = readLandscape(deps);
        // A failure here is reported in each shoot's conditions instead.
        await landscape.catch(() => undefined);
        return (await mapLimited(refs, shootsCheckedAtOnce, (ref) => probe(ref, seed, landscape))).flat();
      },
    },
  };
}
