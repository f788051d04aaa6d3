import { rootSecretId } from './rules/names.js';
import type { watcherFlags } from './flags.js';
import type { GateSettings, RotationScheme } from './rules/settings.js';
import { PawlError } from '../../lib/errors.js';
import type { KymaFlags } from '../kyma/flags.js';

type FlagName = keyof typeof watcherFlags.flags;

const enable = 'enable-gated-ca-rotation';
const gracePeriod = 'istio-gateway-server-cert-switch-grace-period';
const pace = 'ca-rotation-reissues-per-minute';
const force = 'ca-rotation-force-before-expiry';

/** Undefined if CA rotations are not gated. Throws for a given flag that could then have no effect. */
export function gateOf(flags: KymaFlags, scheme: RotationScheme): GateSettings | undefined {
  function refuse(names: FlagName[], why: string): undefined {
    const given = names.find((name) => flags.given(name));
    if (given)
      throw new PawlError('InvalidFlag', `--${given} can have no effect ${why}`, { retryable: false });
  }

  if (scheme === 'legacy') {
    const names: FlagName[] = [gracePeriod, pace, force];
    const why = `while the Gateway serves with the root Secret, ${rootSecretId.metadata.name}: leave the flag out`;
    return refuse(flags[enable] ? [enable, ...names] : names, why);
  }
  if (!flags[enable]) return refuse([pace, force], `with --${enable}=false`);
  return {
    reissuesPerMinute: flags[pace],
    forceBeforeExpiryMs: flags[force],
    // The default of four days stands in for evidence, which the gate has.
    gracePeriodMs: flags.given(gracePeriod) ? flags[gracePeriod] : undefined,
  };
}
