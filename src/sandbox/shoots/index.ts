import { kubernetesVersionOf } from '../host/binaries.js';
import type { StandIn } from '../types.js';
import { startBackupStore } from './backups.js';
import { local, seedGarden } from './garden.js';
import { startLoadBalancers } from './load-balancers.js';
import { ControlPlaneRunner } from './pod-runner.js';
import { StandInProvider } from './provider.js';

export { shootFaults } from './faults.js';
export { offerVersions, projectNamespace } from './garden.js';

/** Makes the control plane a garden and its only seed. Deleting a shoot needs the garbage collector. */
export const shoots: StandIn = {
  name: 'shoots',
  optional: true,

  podRunners: (sandbox) => [new ControlPlaneRunner(sandbox)],

  seed: async ({ controlPlane, binaries }) =>
    seedGarden(controlPlane.client, await kubernetesVersionOf(binaries['kube-apiserver'])),

  async start(sandbox) {
    await startBackupStore(sandbox);
    new StandInProvider(sandbox);
    await startLoadBalancers(sandbox);
  },

  runFlags: async ({ ports }) => ({
    'enable-shoots': true,
    'seed-name': local,
    // Port 443 needs root. Every shoot has this port, each on its own address.
    'shoot-api-server-port': await ports.named('shoot-api-server'),
    'shoot-api-server-replicas': 1,
    // The stand-in provider's DNS records resolve nowhere.
    'shoot-bypass-dns': true,
    'shoot-restore-image': 'stand-in.invalid/pawl',
    'shoot-extension-severe-after': '3s',
    // A shoot that is deleted asleep has no operator left to remove its finalizers.
    'shoot-finalize-after': '15s',
  }),
};
