import { z } from 'zod';
import { configurationProblem } from '../../codes.js';
import { checked } from './documents.js';
import { knownGates } from './known-gates.js';

const gateMap = z.record(z.string().regex(/^[A-Za-z0-9]+$/), z.boolean()).default({});

export type GatedComponent = 'kubeAPIServer' | 'kubeControllerManager' | 'kubeScheduler';

export const minorOf = (version: string): string => version.replace(/\.\d+$/, '');

/** The flag for a component's `featureGates`, if it has any. */
export function gateFlags(
  component: GatedComponent,
  given: unknown,
  version: string,
): Record<string, string> {
  const where = `${component}.featureGates`;
  const gates = Object.entries(checked(gateMap, given, where)).sort(([a], [b]) => (a < b ? -1 : 1));
  if (gates.length === 0) return {};
  const minor = minorOf(version);
  const known = knownGates[minor];
  // The API server judges other versions' gates itself. No step waits for the controllers' verdict.
  if (!known && component !== 'kubeAPIServer')
    throw configurationProblem(`${where}: Pawl does not know the gates of Kubernetes ${minor}`);
  for (const [name, enabled] of gates) {
    const state = known ? known.get(name) : 'free';
    if (!state) throw configurationProblem(`${where}: Kubernetes ${minor} has no feature gate ${name}`);
    if (state !== 'free' && enabled !== (state === 'on'))
      throw configurationProblem(`${where}: ${name} is always ${state} in Kubernetes ${minor}`);
  }
  return { 'feature-gates': gates.map(([name, enabled]) => `${name}=${enabled}`).join(',') };
}
