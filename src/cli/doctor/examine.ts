import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { type Flags, validateFlags } from '../../process/flags/index.js';
import { podNamespace } from '../../process/run.js';
import { lazyControlPlane } from '../control-plane.js';
import { describesPawl, type DoctorOptions } from './arguments.js';
import { type Check, ok, type CheckContext, type Result, runChecks } from './checks.js';
import { controlPlaneChecks } from './control-plane.js';
import { policiesCheck } from './policies.js';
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

/** These checks are skipped without flags, because guessing would fail a healthy installation. */
const needingFlags = ['Flags', 'Schedules', 'CRDs', 'Rights', 'Gateway', 'Issuer', 'Registry'];

export function checksFor(checkContext: CheckContext): Check[] {
  const checks = [
    flagsCheck(checkContext.flags),
    ...temporalChecks(checkContext),
    ...controlPlaneChecks(checkContext),
    ...rightsChecks(checkContext),
    policiesCheck(checkContext),
    ...watcherChecks(checkContext),
    registryCheck(checkContext),
  ];
  if (describesPawl(checkContext.flags)) return checks;
  const off = 'not checked without the flags of "pawl run"';
  return checks.map((check) => (needingFlags.includes(check.name) ? { ...check, off } : check));
}

/** Runs all checks. They write nothing, and only read and send access reviews. */
export async function examine(flags: Flags, { serviceAccount, timeoutMs }: DoctorOptions): Promise<Result[]> {
  // The Helm chart puts the Lease in the Kymas' namespace, wherever Pawl's pods run.
  const usualNamespace = describesPawl(flags)
    ? (serviceAccount?.namespace ?? (await podNamespace()))
    : controlPlaneNamespace;
  const checkContext: CheckContext = {
    ...{ flags, serviceAccount, timeoutMs },
    controlPlane: lazyControlPlane(flags),
    leaseNamespace: flags['leader-election-namespace'] || usualNamespace,
  };
  return runChecks(checksFor(checkContext), timeoutMs);
}
