import { enabledOperations, leaseShardOf, unservedKinds } from '../../process/operations.js';
import { holderPrefix, type Lease, leaseId, leaseNameOf } from '../../engine/lease.js';
import { pawlHoldsForMs } from '../../process/lease.js';
import { ago } from '../fleet/render.js';
import { type Check, failed, type Finding, ok, type CheckContext } from './checks.js';

export const onControlPlane = {
  needs: 'Control plane',
  fix: "Look at the control plane's own health, then run doctor again.",
};

export function judgeLease(lease: Lease | undefined, namespace: string, now: number, shard = ''): Finding {
  const name = `Lease ${namespace}/${leaseNameOf(shard)}`;
  const { holderIdentity: holder, renewTime } = lease?.spec ?? {};
  const start = 'Start "pawl run" or "pawl starter", or read its log: until one leads, no worker polls.';
  if (!lease || !holder) return failed(`nobody holds ${name}`, start);
  const renewed = `last renewed ${ago(renewTime, now) ?? 'never'}`;
  if (!holder.startsWith(holderPrefix)) {
    return failed(
      `${name} is held by ${holder}, which is not Pawl; ${renewed}`,
      'To check a shard beside it, give --shard. Otherwise scale Lifecycle Manager to zero: a running starter takes over once the Lease has expired.',
    );
  }
  return pawlHoldsForMs(lease, false, now) > 0
    ? ok(`held by ${holder}, ${renewed}`)
    : failed(`${name} has expired: ${holder} ${renewed}`, start);
}

export const controlPlaneChecks = ({ flags, controlPlane, leaseNamespace }: CheckContext): Check[] => [
  {
    name: 'Control plane',
    fix: 'Check that its API server is up, and --kubeconfig or KUBECONFIG.',
    async run() {
      const { gitVersion } = await (
        await controlPlane()
      ).request<{ gitVersion?: string }>({ path: '/version' });
      return gitVersion
        ? ok(`Kubernetes ${gitVersion}`)
        : failed('what answers is not a Kubernetes API server');
    },
  },
  {
    ...onControlPlane,
    name: 'Lease',
    off: !flags['leader-elect'] && 'not used with --leader-elect=false',
    async run() {
      const lease = await (await controlPlane()).get<Lease>(leaseId(leaseNamespace, leaseShardOf(flags)));
      return judgeLease(lease, leaseNamespace, Date.now(), leaseShardOf(flags));
    },
  },
  {
    ...onControlPlane,
    name: 'CRDs',
    async run() {
      const missing = await unservedKinds(await controlPlane(), flags);
      if (missing.length > 0)
        return failed(`not served: ${missing.join(', ')}`, 'Run "pawl install", or turn that feature off.');
      const needing = enabledOperations(flags).filter((operation) => operation.requires?.(flags).length);
      return ok(`served for ${needing.map(({ name }) => name).join(', ')}`);
    },
  },
];
