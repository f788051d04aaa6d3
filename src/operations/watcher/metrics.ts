// Worked out from the watched objects at each scrape, so they need no clean-up and survive a restart.
import { Gauge, type Registry } from 'prom-client';
import { secretText } from '../../lib/kube/objects.js';
import { bundledAtOf, isOverdue } from './rules/renewal.js';
import type { RotationScheme } from './rules/settings.js';
import type { Secret } from '../../lib/kube/types.js';
import { describeCertificate } from '../../lib/pki/index.js';
import type { WatcherView } from './watches.js';

interface AlarmSettings {
  scheme: RotationScheme;
  renewBufferMs: number;
  expiryWindowMs: number;
}

/** A certificate that cannot be read is no better than one that has expired. */
function expiresWithin(secret: Secret, ms: number): boolean {
  try {
    return describeCertificate(secretText(secret, 'tls.crt') ?? '').notAfter.getTime() < Date.now() + ms;
  } catch {
    return true;
  }
}

export function registerWatcherAlarms(registry: Registry, view: WatcherView, settings: AlarmSettings): void {
  new Gauge({
    name: 'lifecycle_mgr_self_signed_cert_not_renew',
    help: "Is 1 if the renewal of a Kyma's watcher certificate is overdue",
    labelNames: ['kyma_name'],
    registers: [registry],
    collect() {
      const bundledAt = bundledAtOf(view.servingSecret());
      const clock = { scheme: settings.scheme, bundledAt, bufferMs: settings.renewBufferMs, now: new Date() };
      this.reset();
      for (const [name, validity] of view.validities()) {
        if (isOverdue(validity, clock)) this.set({ kyma_name: name }, 1);
      }
    },
  });
  new Gauge({
    name: 'lifecycle_mgr_gateway_secret_server_cert_close_to_expiry',
    help: "Is 1 if the gateway's server certificate expires soon",
    registers: [registry],
    collect() {
      const secret = view.servingSecret();
      this.set(Number(!!secret && expiresWithin(secret, settings.expiryWindowMs)));
    },
  });
  new Gauge({
    name: 'pawl_watcher_silent',
    help: "Is 1 from when the sweep finds a change that a runtime's watcher never reported, until it reports again",
    labelNames: ['kyma_name'],
    registers: [registry],
    collect() {
      this.reset();
      for (const name of view.silent()) this.set({ kyma_name: name }, 1);
    },
  });
}
