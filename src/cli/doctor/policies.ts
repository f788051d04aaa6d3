import { blockingNotes } from '../../operations/rollout/rules/policy-faults.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { settingsOf } from '../../operations/kyma/settings.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import { readUnknownModules } from '../rollout/policy-notes.js';
import { type Check, failed, ok, type CheckContext, warning } from './checks.js';
import { onControlPlane } from './control-plane.js';

export const policiesCheck = ({ flags, controlPlane }: CheckContext): Check => ({
  ...onControlPlane,
  name: 'Policies',
  async run() {
    const [client, namespace] = [await controlPlane(), settingsOf(flags).scope];
    const policies = (await client.list(rolloutKinds.RolloutPolicy, { namespace }).catch(ignoreAbsent)) ?? [];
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
    if (unknown.length > 0) return warning(detail, 'Correct spec.modules, or add the module to the catalog.');
    return ok(`valid: ${policies.map(({ metadata }) => metadata.name).join(', ')}`);
  },
});
