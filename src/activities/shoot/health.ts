// A shoot's health conditions, its constraints and its status label. Operations play no part in them.
import { backupConditionsOf } from '../../operations/shoot/rules/backups/condition.js';
import {
  conditionsOf,
  conditionTypesOf,
  notChecked,
  stamped,
  statusLabelOf,
  withFieldsCondition,
  type Fact,
} from '../../operations/shoot/rules/conditions.js';
import {
  constraintFacts,
  constraintTypes,
  type WebhookConfiguration,
} from '../../operations/shoot/rules/constraints.js';
import { isWorkerless, labels } from '../../operations/shoot/rules/names.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { messageOf } from '../../lib/errors.js';
import { webhookKinds } from '../../lib/kube/objects.js';
import { shootClient } from './connection.js';
import { findRolledOutContext, type OperationContext } from './context.js';
import type { ShootDependencies } from './dependencies.js';
import { fieldsFactOf } from './fields.js';
import type { Landscape } from './garden.js';
import { listServed } from '../../lib/kube/client.js';
import { tendNodes } from './nodes.js';
import { editShoot, editStatus, refOf } from './store.js';

interface Findings {
  conditions: Fact[];
  /** Undefined if the shoot could not be reached, in which case the stored constraints stay. */
  constraints?: Fact[];
}

async function checkConstraints(
  deps: ShootDependencies,
  { shoot, description }: OperationContext,
): Promise<Fact[]> {
  const client = isWorkerless(shoot) ? undefined : await shootClient(deps, description);
  const lists = await Promise.all(
    webhookKinds.map(async (kind) => (client ? listServed<WebhookConfiguration>(client, kind) : [])),
  );
  return constraintFacts(lists.flat());
}

/** Checks against the spec that was rolled out, since a confined or ignored change may be newer. */
async function check(
  deps: ShootDependencies,
  live: Shoot,
  landscape: Promise<Landscape>,
): Promise<Findings | undefined> {
  const context = await findRolledOutContext(deps, live, await landscape);
  if (!context) return undefined;
  if (context.description.hibernated || live.status?.hibernated)
    return { conditions: notChecked(conditionTypesOf(live)), constraints: notChecked(constraintTypes) };
  const conditions = await deps.seedSide.health(context.description);
  const answers = conditions.some(({ type, status }) => type === 'APIServerAvailable' && status === 'True');
  if (answers) await tendNodes(deps, context, (await landscape).seed);
  return {
    conditions,
    constraints: answers ? await checkConstraints(deps, context).catch(() => undefined) : undefined,
  };
}

export async function updateHealth(
  deps: ShootDependencies,
  shoot: Shoot,
  landscape: Promise<Landscape>,
): Promise<void> {
  const findings = await check(deps, shoot, landscape).catch((error: unknown): Findings => {
    const unknown = { status: 'Unknown', reason: 'ConditionCheckError', message: messageOf(error) } as const;
    return { conditions: conditionTypesOf(shoot).map((type) => ({ type, ...unknown })) };
  });
  const seed = (await landscape.catch(() => undefined))?.seed;
  const now = new Date();
  const checked = await editStatus(deps.garden, refOf(shoot), (live) => {
    const stored = live.status?.constraints;
    // Discard the findings if an operation started or ended during the check.
    const valid =
      live.status?.lastOperation?.state === shoot.status?.lastOperation?.state ? findings : undefined;
    const before = live.status?.conditions;
    const fields = fieldsFactOf(live);
    if (!valid && !fields && !before) return undefined;
    const health = valid
      ? [
          ...conditionsOf(live, valid.conditions, deps.settings.thresholds, now),
          ...backupConditionsOf(live, seed, deps.settings, now),
        ]
      : before;
    return {
      conditions: withFieldsCondition(health, fields, before, now),
      constraints: valid?.constraints?.map((fact) => stamped(fact, stored, now)) ?? stored,
    };
  });
  if (checked.metadata.labels?.[labels.status] === statusLabelOf(checked)) return;
  await editShoot(deps.garden, refOf(shoot), (live) => ({
    ...live,
    metadata: { ...live.metadata, labels: { ...live.metadata.labels, [labels.status]: statusLabelOf(live) } },
  }));
}
