import type { KindDefinition, OperationDefinition } from '../../engine/definition.js';
import type { Kind } from '../../lib/kube/types.js';
import { type PackageFlags, packageFlags } from './flags.js';
import { objectsNoteOf, verdictOf } from './rules/conditions.js';
import { packageKinds, revisionKinds } from './rules/names.js';
import { isPaused } from './rules/serving.js';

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
    function: definitionOf(packageKinds.function),
  },
  flags: packageFlags,
  enabled: (flags) => flags['enable-packages'],
  // A cluster may lack Functions and the Lock.
  requires: () =>
    (['provider', 'configuration'] as const).flatMap((kind) => [packageKinds[kind], revisionKinds[kind]]),
  load: () => import('./wiring.js'),
};
