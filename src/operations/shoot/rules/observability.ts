import { ingressHostOf, ingressPrefixes } from './names.js';
import type { Seed, Shoot } from './types.js';

export interface ObservabilitySwitches {
  monitoring: boolean;
  vali: boolean;
}

const isForTesting = (shoot: Shoot): boolean => shoot.spec.purpose === 'testing';

export const isMonitoringEnabled = (shoot: Shoot, { monitoring }: ObservabilitySwitches): boolean =>
  monitoring && !isForTesting(shoot);

export const wantsObservability = (shoot: Shoot, { monitoring, vali }: ObservabilitySwitches): boolean =>
  (monitoring || vali) && !isForTesting(shoot);

export type IngressHosts = Partial<Record<keyof typeof ingressPrefixes, string>>;

/** The hosts under the seed's ingress domain that belong to the components this shoot wants. */
export function ingressHostsOf(
  shoot: Shoot,
  technicalId: string,
  seed: Seed,
  switches: ObservabilitySwitches,
): IngressHosts {
  const domain = seed.spec.ingress?.domain;
  if (!domain) return {};
  const wanted = {
    apiServer: true,
    plutono: wantsObservability(shoot, switches),
    alertmanager: isMonitoringEnabled(shoot, switches),
    prometheus: isMonitoringEnabled(shoot, switches),
    vali: wantsObservability(shoot, switches) && switches.vali,
  };
  return Object.fromEntries(
    Object.entries(ingressPrefixes)
      .filter(([component]) => wanted[component as keyof IngressHosts])
      .map(([component, prefix]) => [component, ingressHostOf(prefix, technicalId, domain)]),
  );
}
