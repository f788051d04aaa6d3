import { readCredentials } from '../../activities/rollout/check-credentials.js';
import { blockingNotes } from '../../operations/rollout/rules/policy-faults.js';
import { parsePolicy } from '../../operations/rollout/rules/policy.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { settingsOf } from '../../operations/kyma/settings.js';
import { classOf, messageOf } from '../../lib/errors.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { outdatedCrds } from '../../process/install.js';
import { readUnknownModules } from '../rollout/policy-notes.js';
import { type Check, failed, ok, type CheckContext, warning } from './checks.js';
import { onControlPlane } from './control-plane.js';

/** What is wrong with the Secrets that the policies' checks name. */
async function credentialFaults(client: KubeClient, policies: KubeObject[]): Promise<string[]> {
  const faults = policies.flatMap((object) => {
    const rule = parsePolicy(object);
    const checks = 'policy' in rule ? rule.policy.waves.flatMap((wave) => wave.checks ?? []) : [];
    return [...new Set(checks.flatMap(({ secretRef }) => secretRef?.name ?? []))].map((name) =>
      readCredentials(client, object.metadata.namespace ?? '', name).then(
        () => [],
        (error: unknown) => {
          if (classOf(error) !== 'InvalidCredentials') throw error;
          return [`RolloutPolicy ${rule.name}: ${messageOf(error)}`];
        },
      ),
    );
  });
  return (await Promise.all(faults)).flat();
}

export const policiesCheck = ({ flags, controlPlane }: CheckContext): Check => ({
  ...onControlPlane,
  name: 'Policies',
  async run() {
    const [client, namespace] = [await controlPlane(), settingsOf(flags).scope];
    const policies = (await client.list(rolloutKinds.RolloutPolicy, { namespace }).catch(ignoreAbsent)) ?? [];
    // An account with only Lifecycle Manager's rights need not see Pawl's CRDs.
    const outdated = await outdatedCrds(client, Object.values(rolloutKinds)).catch((error: unknown) => {
      if (isForbidden(error)) return [];
      throw error;
    });
    if (outdated.length > 0)
      return (policies.length > 0 ? failed : warning)(
        `not this release's CRD, so fields may be dropped: ${outdated.join(', ')}`,
        'Run "pawl install", and then apply your policies again.',
      );
    if (policies.length === 0) return ok('there is no RolloutPolicy');
    const [blocking, unknown] = [
      blockingNotes(policies),
      await readUnknownModules(client, policies, namespace),
    ];
    const detail = [...blocking, ...unknown].join('; ');
    if (blocking.length > 0)
      return failed(
        detail,
        'Its modules keep their versions until it is fixed. "pawl plan -f" checks a policy.',
      );
    const faults = await credentialFaults(client, policies);
    if (faults.length > 0)
      return failed(
        [...faults, ...unknown].join('; '),
        'Until the Secret is right, its check holds the wave.',
      );
    if (unknown.length > 0) return warning(detail, 'Correct the name, or add it to the catalog.');
    return ok(`valid: ${policies.map(({ metadata }) => metadata.name).join(', ')}`);
  },
});
