import { isDeleting } from '../../../lib/kube/objects.js';
import { stamped } from './conditions.js';
import type { GardenerIdentity, Seed } from './types.js';

const readyType = 'GardenletReady';
const componentsType = 'SeedSystemComponentsHealthy';

/** The result of a health check of the seed cluster. */
export interface SeedHealth {
  kubernetesVersion?: string;
  problem?: { reason: string; message: string };
}

export function seedStatusOf(
  seed: Seed,
  { kubernetesVersion, problem }: SeedHealth,
  { identity, capacity }: { identity: GardenerIdentity; capacity: number },
  now: Date,
): NonNullable<Seed['status']> {
  const stored = seed.status?.conditions ?? [];
  const ready = { reason: 'GardenletReady', message: 'Pawl runs the shoots of this seed.' };
  const healthy = {
    reason: 'SystemComponentsRunning',
    message: 'The seed answers and serves the extension kinds.',
  };
  const shoots = String(capacity);
  return {
    ...seed.status,
    conditions: [
      stamped({ type: readyType, status: 'True', ...ready }, stored, now),
      stamped(
        { type: componentsType, status: problem ? 'False' : 'True', ...(problem ?? healthy) },
        stored,
        now,
      ),
      ...stored.filter(({ type }) => type !== readyType && type !== componentsType),
    ],
    gardener: identity,
    observedGeneration: seed.metadata.generation,
    kubernetesVersion: kubernetesVersion ?? seed.status?.kubernetesVersion,
    capacity: { ...seed.status?.capacity, shoots },
    allocatable: { ...seed.status?.allocatable, shoots },
  };
}

/** Returns why no operation may start on this seed. A deleting seed passes, so its shoots can be deleted. */
export function seedProblem(seed: Seed, identity: GardenerIdentity): string | undefined {
  if (isDeleting(seed)) return undefined;
  const { name, generation } = seed.metadata;
  if (seed.status?.observedGeneration !== generation || seed.status?.gardener?.id !== identity.id)
    return `Seed ${name} has not been observed at its generation by this Pawl`;
  for (const type of [readyType, componentsType]) {
    const condition = seed.status.conditions?.find((candidate) => candidate.type === type);
    if (condition?.status !== 'True')
      return `condition ${type} of Seed ${name} is not True: ${condition?.message ?? 'it is missing'}`;
  }
  return undefined;
}
