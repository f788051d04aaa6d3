// What applying RolloutPolicies would change, and whom it would let through.
import type { Catalog } from '../../operations/kyma/rules/catalog.js';
import { keyOf } from '../../lib/kube/objects.js';
import { forecastOf } from '../../operations/rollout/rules/preview/forecast.js';
import type { Forecast, Preview } from '../../operations/rollout/rules/preview/types.js';
import { type Gate, ruleFor } from '../../operations/rollout/rules/gate.js';
import { type RolloutInputs, inputsIn } from '../../operations/rollout/rules/inputs.js';
import { blockingNotes, unknownNameNotes } from '../../operations/rollout/rules/policy-faults.js';
import { ruleAmong } from '../../operations/rollout/rules/policy.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import type { PlanDependencies } from './dependencies.js';
import { assertReadable, nextRound, ReportedFleet, watcherIn } from './rounds.js';

export const withPolicies = (gate: Gate, given: KubeObject[]): Gate => ({
  ...gate,
  policies: [...new Map([...gate.policies, ...given].map((each) => [keyOf(each), each])).values()],
});

/** `catalog` must already include any proposed releases. */
export async function previewPolicies(
  planDeps: PlanDependencies,
  present: Gate,
  given: KubeObject[],
  catalog: Catalog,
): Promise<Required<Pick<Preview, 'notices' | 'blocked' | 'rollouts'>>> {
  const namespaces = given.map(({ metadata }) => metadata.namespace ?? '');
  assertReadable(planDeps, present, namespaces);
  const gate = withPolicies(present, given);
  const proposed = gate.policies.filter((policy) => given.includes(policy));
  const rulesOn = (each: Gate, { track }: RolloutInputs): string =>
    digestOf([ruleAmong(each.policies, track), ruleFor(each, track)]);
  const isConcerned = (rollout: RolloutInputs): boolean =>
    rulesOn(gate, rollout) !== rulesOn(present, rollout) ||
    proposed.some(
      ({ metadata: { name, namespace } }) =>
        namespace === rollout.track.namespace && name === rollout.rule?.name,
    );

  const allInputs = inputsIn({ gate, catalog, watcher: watcherIn(gate) });
  const fleet = new ReportedFleet(planDeps, true);
  const rollouts = await mapLimited(
    allInputs.filter((rollout) => rollout.offer && isConcerned(rollout)),
    1,
    async (rollout): Promise<Forecast> =>
      forecastOf(rollout, present, await nextRound(planDeps, rollout, fleet)),
  );
  return {
    notices: proposed.flatMap((policy) => unknownNameNotes(policy, catalog)),
    blocked: blockingNotes(gate.policies, proposed),
    rollouts,
  };
}
