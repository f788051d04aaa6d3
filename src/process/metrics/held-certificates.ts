import { Gauge, type Registry } from 'prom-client';

/** `expiries` gives pairs of a workflow ID and the time that its object's hold records. */
export function registerHeldCertificates(registry: Registry, expiries: () => [string, string][]): void {
  new Gauge({
    name: 'pawl_held_certificate_expiry_timestamp_seconds',
    help: "When the first of a held object's certificates expires. Nothing renews them during a hold",
    labelNames: ['object'],
    registers: [registry],
    collect() {
      this.reset();
      for (const [object, expiresAt] of expiries()) this.set({ object }, Date.parse(expiresAt) / 1000);
    },
  });
}
