import { messageOf } from '../../lib/errors.js';
import { idOf } from '../../lib/kube/objects.js';
import type { KubeObject, Secret } from '../../lib/kube/types.js';
import { controlPlaneNamespace, kymaKinds } from '../../operations/kyma/rules/names.js';
import { kymaNameOf } from '../../operations/shoot/rules/kyma-access.js';
import { claimRefusal, holdsClaim, runsOnAnnotation } from '../../operations/shoot/rules/kyma-claim.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import type { ShootDependencies } from './dependencies.js';
import { readGarden } from './garden.js';

export const kymaIdOf = (name: string): KubeObject => idOf(kymaKinds.Kyma, name, controlPlaneNamespace);

async function readReservedDomains(deps: ShootDependencies, shoot: Shoot): Promise<string[]> {
  const { projectName, domains } = await readGarden(deps, shoot);
  return domains.defaults.map(({ domain }) => `${shoot.metadata.name}.${projectName}.${domain}`);
}

/** Why the Shoot gets no access Secret although it is labelled. A failed read refuses until the next look. */
export async function readClaimRefusal(
  deps: ShootDependencies,
  shoot: Shoot,
  written: Secret[],
): Promise<string | undefined> {
  const name = kymaNameOf(shoot);
  if (!name || holdsClaim(shoot, written)) return undefined;
  try {
    const kyma = await deps.garden.get(kymaIdOf(name), { metadataOnly: true });
    const byDomain = kyma && kyma.metadata.annotations?.[runsOnAnnotation] === undefined;
    return claimRefusal(shoot, kyma, byDomain ? await readReservedDomains(deps, shoot) : []);
  } catch (error) {
    return `cannot tell whether Kyma ${name} names this Shoot: ${messageOf(error)}`;
  }
}
