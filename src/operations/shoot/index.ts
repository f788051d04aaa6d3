import type { OperationDefinition } from '../../engine/definition.js';
import { type ShootFlags, shootFlags } from './flags.js';
import { gardenKinds } from './rules/types.js';

export const shoot: OperationDefinition<ShootFlags> = {
  name: 'shoots',
  kinds: {
    shoot: {
      sweepPeriodMs: (flags) => flags['shoot-health-interval'],
      location: { kinds: [gardenKinds.Shoot], optional: true, shared: true },
    },
  },
  flags: shootFlags,
  enabled: (flags) => flags['enable-shoots'],
  requires: () => [gardenKinds.Shoot, gardenKinds.Seed, gardenKinds.Project, gardenKinds.CloudProfile],
  load: () => import('./wiring.js'),
};
