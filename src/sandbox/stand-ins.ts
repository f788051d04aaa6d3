import { loopback } from './host/ports.js';
import { standInOperator } from './modules/operator.js';
import { packages } from './packages/index.js';
import { shoots } from './shoots/index.js';
import type { StandIn } from './types.js';
import { runtimeWatchers } from './watcher/index.js';
import { webhooks } from './webhook/index.js';

const modules: StandIn = {
  name: 'modules',
  podRunners: () => [standInOperator],
  runFlags: ({ registry }) => ({ 'oci-registry-host': registry.url }),
};

/** No mesh and no cert-manager: runtimes dial the listener itself, with certificates that Pawl issues. */
const directListener: StandIn = {
  name: 'direct-listener',
  async runFlags({ ports }) {
    const address = `${loopback}:${await ports.toListenOn('listener')}`;
    return {
      'cert-management': 'builtin',
      'listener-mtls': true,
      'listener-address': address,
      'kyma-skr-listener-bind-address': address,
      // Port 443 needs root. A reserved port is one that nothing else holds on every address.
      'skr-webhook-service-port': await ports.named('skr-webhook'),
      'skr-watcher-image-registry': 'stand-in.invalid',
      'skr-watcher-image-tag': 'stand-in',
    };
  },
};

/** Everything that `pawl sandbox` and the tests put around Pawl, in the order in which it starts. */
export const standIns: StandIn[] = [modules, directListener, runtimeWatchers, shoots, packages, webhooks];
