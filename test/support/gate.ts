import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { expect } from 'vitest';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { createAuthority, issue } from '../../src/lib/pki/index.js';
import type { Cluster } from '../../src/sandbox/servers/cluster.js';
import { type Admission, admitting } from './admission.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';

/** A real admission webhook that holds up chosen writes by Pawl, so that a test can catch it mid-step. */
export async function startGate(cluster: Cluster, username = 'pawl') {
  const authority = await createAuthority({ commonName: 'gate', lifetimeMs: 86_400_000 });
  const pair = await issue(authority, { ips: ['127.0.0.1'], lifetimeMs: 86_400_000 });
  const holds = new Set<{ matches(request: Admission): boolean; caught: number; opened: Promise<boolean> }>();
  let calls = 0;

  const handler = admitting(async (admission) => {
    calls += 1;
    const hold = [...holds].find(
      ({ matches }) => admission.userInfo.username === username && matches(admission),
    );
    if (hold) hold.caught += 1;
    return { allowed: (await hold?.opened) ?? true };
  });
  const server = createServer({ cert: pair.certificate, key: pair.key }, handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const asTest = { manager: 'gate' };
  const webhook = {
    name: 'gate.pawl.dev',
    clientConfig: {
      url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
      caBundle: Buffer.from(authority.certificate).toString('base64'),
    },
    rules: [
      {
        apiGroups: ['*'],
        apiVersions: ['*'],
        resources: ['*/*'],
        operations: ['CREATE', 'UPDATE', 'DELETE'],
      },
    ],
    ...{ failurePolicy: 'Ignore', sideEffects: 'None', timeoutSeconds: 30, admissionReviewVersions: ['v1'] },
  };
  const id = idOf(kinds.ValidatingWebhookConfiguration, 'gate');
  await cluster.client.apply({ ...id, webhooks: [webhook] }, asTest);
  await eventually(async () => {
    await cluster.client.apply(idOf(kinds.ConfigMap, 'gate', 'default'), { ...asTest, dryRun: true });
    expect(calls).toBeGreaterThan(0);
  });

  return {
    hold(matches: (request: Admission) => boolean) {
      let open: (allowed: boolean) => void;
      const hold = { matches, caught: 0, opened: new Promise<boolean>((resolve) => (open = resolve)) };
      holds.add(hold);
      return {
        caught: () => eventually(() => expect(hold.caught, String(matches)).toBeGreaterThan(0)),
        /** Later writes pass. Those held so far are refused, unless `allowed`. */
        open(allowed = false) {
          holds.delete(hold);
          open(allowed);
        },
      };
    },
    async stop() {
      await cluster.client.delete(id);
      server.closeAllConnections();
      server.close();
    },
  };
}

/** Cancels a run while one of its writes is held up, then refuses that write. Answers the run's ID. */
export async function cancelAt(world: World, workflowId: string, write, meanwhile?: () => Promise<unknown>) {
  await write.caught();
  const workflow = world.temporal.client.workflow.getHandle(workflowId);
  const { runId } = await workflow.describe();
  await workflow.cancel();
  await eventually(async () => {
    const { events } = await world.temporal.client.workflow.getHandle(workflowId, runId).fetchHistory();
    const since = events.slice(
      events.findIndex((each) => each.workflowExecutionCancelRequestedEventAttributes),
    );
    expect(since.some((each) => each.workflowTaskCompletedEventAttributes)).toBe(true);
  });
  await meanwhile?.();
  write.open();
  return runId;
}

/** Waits until the run after the cancelled one has planned, and found that the hold stands. */
export const staysHeld = (world: World, workflowId: string, cancelledRunId: string) =>
  eventually(async () => {
    const { runId } = await world.temporal.client.workflow.getHandle(workflowId).describe();
    expect(runId).not.toBe(cancelledRunId);
    expect(await world.progress(workflowId)).toMatchObject({ state: 'Held' });
  });
