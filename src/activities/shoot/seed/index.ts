import { createAccess } from './access.js';
import type { SeedContext } from './common.js';
import { createControlPlane } from './control-plane.js';
import { createExtensions } from './extensions.js';
import { checkHealth } from './health.js';
import { createInside } from './inside.js';
import { answerNodeRequests } from './joined-nodes.js';
import { createKeySwitch } from './key-switch.js';
import { createNamespace } from './namespace.js';
import { createOldTrust } from './old-trust.js';
import { createSecrets } from './secrets.js';
import { tenYearsMs } from './shoot-pki.js';
import { deploySystemComponents, syncKubernetesEndpoints } from './system-components.js';
import type { SeedDependencies, SeedSettings, SeedSide } from './types.js';

const defaults: SeedSettings = {
  apiServerPort: 443,
  apiServerReplicas: 2,
  imageRepository: 'registry.k8s.io',
  bypassDns: false,
  certificateValidityMs: tenYearsMs,
};

export const seedContextOf = ({ garden, seed, settings, clientOptions }: SeedDependencies): SeedContext => ({
  garden,
  seed,
  settings: { ...defaults, ...settings },
  signal: clientOptions?.signal,
});

export function createSeedSide(dependencies: SeedDependencies): SeedSide {
  const context = seedContextOf(dependencies);
  const access = createAccess(context, dependencies.clientOptions);
  return {
    context,
    access,
    namespace: createNamespace(context),
    secrets: createSecrets(context),
    keySwitch: createKeySwitch(context, access),
    oldTrust: createOldTrust(context, access),
    controlPlane: createControlPlane(context, access),
    inside: createInside(context, access),
    nodes: {
      deploySystemComponents: (shoot) => deploySystemComponents(context, access, shoot),
      syncEndpoints: async (shoot) => syncKubernetesEndpoints(context, await access.connect(shoot), shoot),
      answerRequests: async (shoot) => answerNodeRequests(await access.connect(shoot)),
    },
    extensions: createExtensions(context),
    health: (shoot) => checkHealth(context.seed, access, shoot),
  };
}
