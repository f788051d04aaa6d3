import { type Flags, validateFlags } from '../../process/flags/index.js';
import { podNamespace } from '../../process/run.js';
import { lazyControlPlane } from '../control-plane.js';
import type { DoctorOptions } from './arguments.js';
import { type Check, ok, type Patient, type Result, runChecks } from './checks.js';
import { controlPlaneChecks } from './control-plane.js';
import { registryCheck } from './registry.js';
import { rightsChecks } from './rights.js';
import { temporalChecks } from './temporal.js';
import { watcherChecks } from './watcher.js';

const flagsCheck = (flags: Flags): Check => ({
  name: 'Flags',
  fix: 'Give doctor the flags that "pawl run" has. With these, Pawl does not start.',
  async run() {
    validateFlags(flags);
    return ok('Pawl would accept them');
  },
});

/** Only reads, and asks the API server about rights. */
export async function examine(flags: Flags, { serviceAccount, timeoutMs }: DoctorOptions): Promise<Result[]> {
  const patient: Patient = {
    ...{ flags, serviceAccount, timeoutMs },
    controlPlane: lazyControlPlane(flags),
    leaseNamespace:
      flags['leader-election-namespace'] || (serviceAccount?.namespace ?? (await podNamespace())),
  };
  const checks = [
    flagsCheck(flags),
    ...temporalChecks(patient),
    ...controlPlaneChecks(patient),
    ...rightsChecks(patient),
    ...watcherChecks(patient),
    registryCheck(patient),
  ];
  return runChecks(checks, timeoutMs);
}
