import type { KindDefinition, OperationDefinition } from '../../engine/definition.js';
import type { Kind } from '../../lib/kube/types.js';
import { type PackageFlags, packageFlags } from './flags.js';
import { objectsNoteOf, verdictOf } from './rules/conditions.js';
import { packageKinds, revisionKinds } from './rules/names.js';
import { isPaused } from './rules/revisions.js';

const definitionOf = (kind: Kind): KindDefinition<PackageFlags> => ({
  idParts: ['name'],
  sweepPeriodMs: (flags) => flags['package-sweep-interval'],
  location: {
    kinds: [kind],
    optional: true,
    shared: true,
    skipped: isPaused,
    status: verdictOf,
    objectsNote: objectsNoteOf,
  },
});

export const packages: OperationDefinition<PackageFlags> = {
  name: 'packages',
  kinds: {
    provider: definitionOf(packageKinds.provider),
    configuration: definitionOf(packageKinds.configuration),
  },
  flags: packageFlags,
  enabled: (flags) => flags['enable-packages'],
  requires: () => [...Object.values(packageKinds), ...Object.values(revisionKinds)],
  load: () => import('./wiring.js'),
};
