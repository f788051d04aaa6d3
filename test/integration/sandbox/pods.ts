// The stand-in kubelet under Kubernetes' own controllers.
import { expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually, faults } from '../../support/index.js';
import { asTest, conditionOf, namespace, rolledOut, workload, workloadsIn } from '../../support/workloads.js';

const crashing = {
  ...{ ready: false, started: false, restartCount: expect.toSatisfy((count) => count > 0) },
  state: { waiting: { reason: 'CrashLoopBackOff' } },
  lastState: { terminated: { exitCode: 1, reason: 'Error' } },
};

export function podCases(world) {
  const { client, annotate, expectStatus, expectPod, podsOf } = workloadsIn(world);
  const goes = (id) => eventually(async () => expect(await client().get(id)).toBeUndefined());

  test('a Deployment rolls out over the nodes, replaces a deleted pod, and takes its pods with it', async () => {
    const plain = workload('plain', { replicas: 3 });
    await expectStatus(plain, { ...rolledOut, readyReplicas: 3 });
    const pods = await podsOf('plain');
    expect(pods.map(({ spec }) => spec.nodeName).sort()).toEqual(['node-1', 'node-2', 'node-3']);
    await client().delete(pods[0]);
    await goes(pods[0]);
    await eventually(async () => expect(await podsOf('plain')).toHaveLength(3));
    await client().delete(plain);
    await eventually(async () => expect(await podsOf('plain')).toEqual([]));
  });

  test('the old replica stays available while an upgrade never starts, and a fix goes through', async () => {
    await expectStatus(workload('stuck'), rolledOut);
    await expectStatus(workload('stuck', { tag: '2-never-starts' }), {
      ...{ replicas: 2, updatedReplicas: 1, availableReplicas: 1 },
      Available: 'MinimumReplicasAvailable',
      // Which of the two the controller leaves depends on whether it saw the new pod in its first sync.
      Progressing: expect.stringMatching(/^(NewReplicaSetCreated|ReplicaSetUpdated)$/),
    });
    await expectStatus(workload('stuck', { tag: '3' }), { ...rolledOut, replicas: 1, updatedReplicas: 1 });
  });

  const pull = { reason: 'ImagePullBackOff', message: 'Back-off pulling image "example.invalid/app:broken"' };
  test.each([
    ['broken', 'Pending', { state: { waiting: pull } }],
    ['never-starts', 'Running', { started: false, ready: false, state: { running: {} } }],
    ['crashes', 'Running', crashing],
  ])('an image tagged %s leaves its pod %s and not ready', async (tag, phase, container) => {
    await client().apply(workload(tag, { tag }), asTest);
    const pod = await expectPod(tag, { phase, containerStatuses: [container] });
    expect(conditionOf(pod, 'Ready')).toMatchObject({ status: 'False', reason: 'ContainersNotReady' });
  });

  test('an image is also broken by its name', async () => {
    await client().apply(workload('named', { container: { image: 'example.invalid/broken:2' } }), asTest);
    await expectPod('named', { containerStatuses: [{ state: { waiting: { reason: 'ImagePullBackOff' } } }] });
  });

  test('a crashing init container keeps the others waiting', async () => {
    const initContainers = [{ name: 'init', image: 'example.invalid/init:crashes' }];
    await client().apply(workload('init', { pod: { initContainers } }), asTest);
    await expectPod('init', {
      phase: 'Pending',
      initContainerStatuses: [crashing],
      containerStatuses: [{ state: { waiting: { reason: 'PodInitializing' } } }],
    });
  });

  test('a pod is slow to start, crashes and is slow to exit when told to', async () => {
    const slow = workload('slow', { annotations: { [faults.readyAfter]: '2', [faults.exitAfter]: '3' } });
    const startedAt = Date.now();
    await expectStatus(slow, rolledOut);
    expect(Date.now() - startedAt).toBeGreaterThanOrEqual(2000);

    const [pod] = await podsOf('slow');
    for (const id of [slow, pod]) {
      await annotate(id, { [faults.crash]: 'true' });
      await expectPod('slow', { containerStatuses: [crashing] });
      await annotate(id, { [faults.crash]: null });
      const healed = await expectPod('slow', { containerStatuses: [{ ready: true }] });
      expect(conditionOf(healed, 'Initialized')).toEqual(conditionOf(pod, 'Initialized'));
    }

    const deletedAt = Date.now();
    await client().delete(slow);
    await expectPod('slow', { containerStatuses: [{ ready: false, state: { running: {} } }] });
    await goes(pod);
    expect(Date.now() - deletedAt).toBeGreaterThanOrEqual(3000);
  });

  test("a StatefulSet's upgrade halts at its last pod, and its claim outlasts a pod that uses it", async () => {
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const volumeClaimTemplates = [{ metadata: { name: 'data' }, spec: claim }];
    const set = (tag, replicas = 3) =>
      workload('set', { kind: 'StatefulSet', replicas, tag, volumeClaimTemplates });
    await expectStatus(set('1'), { readyReplicas: 3, updatedReplicas: 3 });
    await expectStatus(set('never-starts'), { replicas: 3, readyReplicas: 2, updatedReplicas: 1 });

    const used = idOf({ apiVersion: 'v1', kind: 'PersistentVolumeClaim' }, 'data-set-0', namespace);
    expect(await client().delete(used)).toBe('deleting');
    await client().delete(set('1'));
    await goes(used);
  });

  test('a Job succeeds, fails, or goes once its time to live is over', async () => {
    const job = (name, more) => workload(name, { kind: 'Job', backoffLimit: 0, ...more });
    await expectStatus(job('good'), { succeeded: 1, Complete: 'CompletionsReached' });
    await expectStatus(job('bad', { tag: 'crashes' }), { Failed: 'BackoffLimitExceeded' });
    await expectPod('bad', {
      phase: 'Failed',
      containerStatuses: [{ state: { terminated: { exitCode: 1 } } }],
    });
    await goes(await client().apply(job('brief', { ttlSecondsAfterFinished: 0 }), asTest));
  });

  test('an autoscaler raises a Deployment to its minimum', async () => {
    const scaled = workload('scaled');
    await expectStatus(scaled, rolledOut);
    const autoscaler = idOf(
      { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
      'scaled',
      namespace,
    );
    const spec = { scaleTargetRef: { ...kinds.Deployment, name: 'scaled' }, minReplicas: 2, maxReplicas: 3 };
    await client().apply({ ...autoscaler, spec }, asTest);
    await eventually(async () => expect((await client().get(scaled)).status.readyReplicas).toBe(2));
  });

  test('a manual pod is bound, and keeps the status that it is given', async () => {
    await client().apply(
      workload('manual', { kind: 'Job', annotations: { [faults.manual]: 'true' } }),
      asTest,
    );
    const pod = await expectPod('manual', { conditions: [{ type: 'PodScheduled', status: 'True' }] });
    await expectStatus(workload('beside-manual'), rolledOut);
    expect((await client().get(pod)).status).toEqual(pod.status);
  });
}

export function nodeCases(world) {
  const { client, expectStatus, expectPod, podsOf } = workloadsIn(world);
  const node = idOf(kinds.Node, 'node-3');
  const setReady = (status) =>
    client().patch(
      node,
      { status: { conditions: [{ type: 'Ready', status }] } },
      { ...asTest, subresource: 'status' },
    );

  test('a pod that fits none is unschedulable until one does', async () => {
    await client().apply(workload('picky', { pod: { nodeSelector: { disk: 'fast' } } }), asTest);
    const message = "0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector.";
    const conditions = [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }];
    await expectPod('picky', { phase: 'Pending', conditions });
    await client().patch(node, { metadata: { labels: { disk: 'fast' } } }, asTest);
    expect((await expectPod('picky', { phase: 'Running' })).spec.nodeName).toBe('node-3');
  });

  test('one that is down has no ready pod, starts none and lets none go', async () => {
    const daemons = (name) => workload(name, { kind: 'DaemonSet' });
    const onNode = async (app) => (await podsOf(app)).filter(({ spec }) => spec.nodeName === 'node-3');
    await expectStatus(daemons('early'), { desiredNumberScheduled: 3, numberAvailable: 3 });
    await setReady('Unknown');
    await expectStatus(daemons('early'), { desiredNumberScheduled: 3, numberAvailable: 2 });
    const [leaving] = await onNode('early');
    await client().delete(leaving);
    await expectStatus(daemons('late'), { currentNumberScheduled: 3, numberAvailable: 2 });
    await expectStatus(workload('elsewhere', { replicas: 3 }), { readyReplicas: 3 });
    expect(await onNode('late')).toMatchObject([{ status: { phase: 'Pending' } }]);
    expect(await client().get(leaving)).toBeDefined();

    await setReady('True');
    for (const name of ['early', 'late']) await expectStatus(daemons(name), { numberAvailable: 3 });
    expect(await client().get(leaving)).toBeUndefined();
  });
}
