import { expect } from 'vitest';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { workloadKinds } from '../../src/sandbox/kubelet/types.js';
import { eventually } from './index.js';

export const asTest = { manager: 'test' };
export const namespace = 'kyma-system';
export const rolledOut = { Available: 'MinimumReplicasAvailable', Progressing: 'NewReplicaSetAvailable' };

export function workload(
  name,
  { kind = 'Deployment', tag = '1', annotations, container, pod, ...spec } = {},
) {
  const isJob = kind === 'Job';
  const containers = [{ name: 'main', image: `example.invalid/app:${tag}`, ...container }];
  return {
    ...idOf(workloadKinds[kind], name, namespace),
    spec: {
      ...(!isJob && { selector: { matchLabels: { app: name } } }),
      template: {
        metadata: { labels: { app: name }, annotations },
        spec: { containers, ...(isJob && { restartPolicy: 'Never' }), ...pod },
      },
      ...spec,
    },
  };
}

export const conditionOf = (object, type) => object.status.conditions?.find((each) => each.type === type);

export function workloadsIn(world) {
  const client = () => world().controlPlane.client;
  const podsOf = (app) => client().list(kinds.Pod, { namespace, labels: { app } });
  return {
    client,
    podsOf,

    annotate: (id, annotations) => client().patch(id, { metadata: { annotations } }, asTest),

    /** Applies, then waits for the status of that generation. Conditions appear as `<type>: <reason>`. */
    async expectStatus(object, wanted) {
      const { metadata } = await client().apply(object, asTest);
      const observed = object.kind === 'Job' ? {} : { observedGeneration: metadata.generation };
      await eventually(async () => {
        const { status } = await client().get(object);
        const reasons = Object.fromEntries(
          (status.conditions ?? []).map(({ type, reason }) => [type, reason]),
        );
        expect({ readyReplicas: 0, replicas: 0, ...status, ...reasons }).toMatchObject({
          ...observed,
          ...wanted,
        });
      });
    },

    /** Waits until the only pod has this in its status, and answers it. */
    expectPod: (app, status) =>
      eventually(async () => {
        const pods = await podsOf(app);
        expect(pods).toMatchObject([{ status }]);
        return pods[0];
      }),
  };
}
