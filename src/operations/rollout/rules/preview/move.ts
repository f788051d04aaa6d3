import { installedVersion } from '../../../kyma/rules/installed.js';
import type { ModulePlan } from '../../../kyma/rules/plan.js';
import { isDowngrade } from '../../../kyma/rules/resolve.js';
import type { Manifest } from '../../../kyma/rules/types.js';
import type { Move } from './types.js';

/** Summarizes a module's plan as an action, with the versions before and after. */
export function moveOf(plan: ModulePlan, manifest: Manifest | undefined): Move {
  const from = manifest && installedVersion(manifest);
  if (plan.action === 'remove' || plan.action === 'unmanage') return { action: plan.action, from };
  if (plan.action !== 'install' || !(plan.write ?? plan.apply ?? plan.prune ?? plan.createResource))
    return { action: 'none', from };
  const to = plan.write?.version ?? manifest?.spec.version;
  if (!from || !to) return { action: 'install', to };
  if (from === to) return { action: plan.write ? 'update' : 'repair', from, to };
  return { action: isDowngrade(from, to) ? 'downgrade' : 'upgrade', from, to };
}
