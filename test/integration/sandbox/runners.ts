import { once } from 'node:events';
import { createServer, connect as dial } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { eventually } from '../../support/index.js';
import { asTest, namespace, rolledOut, workload, workloadsIn } from '../../support/workloads.js';

/** Answers every connection with its greeting and its mounted file. */
export const greeter = {
  matches: (workload) => workload.metadata.name.startsWith('greeter'),
  async start({ services, env, files }) {
    if (env.GREETING === 'rude') throw new Error('will not say that');
    const server = createServer((socket) => socket.end(`${env.GREETING} ${files['/etc/greeter/name']}`));
    await once(server.listen(services[0].port, services[0].address), 'listening');
    return { stop: () => void server.close() };
  },
};

export function runnerCases(world) {
  const { client, expectStatus, expectPod, podsOf } = workloadsIn(world);
  const saying = (name, greeting, more) =>
    workload(name, {
      container: {
        env: [{ name: 'GREETING', value: greeting }],
        volumeMounts: [{ name: 'name', mountPath: '/etc/greeter' }],
      },
      pod: { volumes: [{ name: 'name', secret: { secretName: name } }] },
      ...more,
    });

  /** Gives it its Service and its Secret, and answers how to call it. */
  async function provide(name) {
    const port = await world().ports.any();
    const spec = { selector: { app: name }, ports: [{ port }] };
    const service = await client().apply({ ...idOf(kinds.Service, name, namespace), spec }, asTest);
    expect(service.spec.clusterIP).toMatch(/^127\./);
    await client().apply(
      { ...idOf(kinds.Secret, name, namespace), data: secretData({ name: 'world' }) },
      asTest,
    );
    return () => text(dial(port, service.spec.clusterIP));
  }

  test.each(['Deployment', 'StatefulSet'])(
    "serves a %s on its Service's address once its Secret exists, and follows its template",
    async (kind) => {
      const name = `greeter-${kind.toLowerCase()}`;
      await client().apply(saying(name, 'hello', { kind }), asTest);
      await expectPod(name, { containerStatuses: [{ state: { waiting: { reason: 'ContainerCreating' } } }] });
      const call = await provide(name);

      for (const greeting of ['hello', 'goodbye', 'hello']) {
        const counts = { replicas: 2, readyReplicas: 2, updatedReplicas: 2 };
        await expectStatus(saying(name, greeting, { kind, replicas: 2 }), counts);
        expect(await call()).toBe(`${greeting} world`);
      }
      await client().apply(saying(name, 'hello', { kind, replicas: 0 }), asTest);
      await eventually(async () => expect(await podsOf(name)).toEqual([]));
      await expect(call()).rejects.toThrow('ECONNREFUSED');
    },
  );

  test('keeps the old pod serving while the new one cannot start', async () => {
    const call = await provide('greeter');
    const shows = (container) =>
      eventually(async () => {
        const containers = (await podsOf('greeter')).flatMap(({ status }) => status.containerStatuses);
        expect(containers).toContainEqual(expect.objectContaining(container));
      });
    await expectStatus(saying('greeter', 'hello'), rolledOut);

    await client().apply(saying('greeter', 'goodbye', { tag: 'broken' }), asTest);
    await shows({ state: { waiting: expect.objectContaining({ reason: 'ImagePullBackOff' }) } });
    expect(await call()).toBe('hello world');

    await client().apply(saying('greeter', 'rude'), asTest);
    await shows({
      lastState: { terminated: expect.objectContaining({ exitCode: 1, message: 'will not say that' }) },
    });
    await eventually(async () => expect(await call()).toBe('hello world'));

    await expectStatus(saying('greeter', 'goodbye'), { ...rolledOut, replicas: 1, updatedReplicas: 1 });
    expect(await call()).toBe('goodbye world');
  });
}
