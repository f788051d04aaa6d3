import { PawlError } from '../../../lib/errors.js';
import { annotations, gardenNamespace } from './names.js';
import type { ManagedSeed, ManagedSeedApiServer, Shoot } from './types.js';

const invalid = (message: string): PawlError => new PawlError('Misconfigured', message);

export function managedSeedOf({ metadata }: Shoot, candidates: ManagedSeed[]): ManagedSeed | undefined {
  const [found, another] = candidates.filter(({ spec }) => spec?.shoot?.name === metadata.name);
  if (another)
    throw invalid(`found more than one ManagedSeed objects for shoot ${metadata.namespace}/${metadata.name}`);
  return found;
}

function parseInt32(key: string, text: string): number {
  const value = Number(text);
  if (!/^[-+]?\d+$/.test(text) || value >= 2 ** 31 || value < -(2 ** 31))
    throw invalid(`${key}: ${JSON.stringify(text)} is not a 32-bit integer`);
  return value;
}

/** From an annotation such as `apiServer.replicas=3,apiServer.autoscaler.maxReplicas=6`. */
export function managedSeedApiServerOf({ metadata }: Shoot): ManagedSeedApiServer | undefined {
  if (metadata.namespace !== gardenNamespace) return undefined;
  const pieces = (metadata.annotations?.[annotations.managedSeedApiServer] ?? '').split(',');
  const [replicas, min, max] = ['replicas', 'autoscaler.minReplicas', 'autoscaler.maxReplicas'].map(
    (name) => {
      const key = `apiServer.${name}`;
      const piece = pieces.findLast((candidate) => candidate.startsWith(`${key}=`));
      return piece === undefined ? undefined : parseInt32(key, piece.slice(key.length + 1));
    },
  );
  if ((replicas ?? min ?? max) === undefined) return undefined;
  if (min !== undefined && max === undefined)
    throw invalid('apiSrvMaxReplicas has to be specified for ManagedSeed API server autoscaler');

  const maxReplicas = max ?? 3;
  const settings = { replicas: replicas ?? 3, maxReplicas, minReplicas: min ?? Math.min(3, maxReplicas) };
  for (const [name, value] of Object.entries(settings))
    if (value < 1) throw invalid(`${name} must be greater than 0`);
  if (maxReplicas < settings.minReplicas) throw invalid('maxReplicas must not be below minReplicas');
  return settings;
}
