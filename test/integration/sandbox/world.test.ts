import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import {
  eventually,
  faults,
  operatorFinalizer,
  sampleModule,
  startWorld,
  type World,
} from '../../support/index.js';
import { nodeCases, podCases } from './pods.js';
import { greeter, runnerCases } from './runners.js';
import { asTest, namespace, rolledOut, workload, workloadsIn } from '../../support/workloads.js';

let world: World;
let client;
const { expectStatus, podsOf } = workloadsIn(() => world);

beforeAll(async () => {
  const standIns = [{ name: 'greeter', podRunners: () => [greeter] }];
  world = await startWorld({ runtimes: 0, temporal: false, standIns });
  client = world.controlPlane.client;
  await client.apply(idOf(kinds.Namespace, namespace), asTest);
});
afterAll(() => world?.stop());

describe.concurrent('pods', () => podCases(() => world));
describe.concurrent('a pod runner', () => runnerCases(() => world));
describe('nodes', () => nodeCases(() => world));

describe.concurrent('the stand-in operator', () => {
  async function install(name) {
    const sample = sampleModule({ name, version: '1.0.0' });
    for (const object of sample.objects) await client.apply(object, asTest);
    await eventually(() => client.apply(sample.defaultCr, asTest));
    await eventually(async () =>
      expect(await client.get(sample.defaultCr)).toMatchObject({
        metadata: { finalizers: [operatorFinalizer] },
        status: { state: 'Ready' },
      }),
    );
    return sample;
  }

  test('holds a deleted resource for as long as it is told to', async () => {
    const { defaultCr } = await install('holding');
    const hold = (value) =>
      client.patch(defaultCr, { metadata: { annotations: { [faults.hold]: value } } }, asTest);
    await hold('true');
    await client.delete(defaultCr);
    await eventually(async () => expect((await client.get(defaultCr)).status.state).toBe('Deleting'));
    await hold(null);
    await eventually(async () => expect(await client.get(defaultCr)).toBeUndefined());
  });

  test('releases nothing while its Deployment is gone', async () => {
    const { defaultCr, deployment } = await install('absent');
    await client.delete(deployment);
    await eventually(async () => expect(await podsOf('absent-manager')).toEqual([]));
    await client.delete(defaultCr);
    await expectStatus(workload('meanwhile'), rolledOut);
    expect(await client.get(defaultCr)).toMatchObject({ status: { state: 'Ready' } });

    await client.apply(deployment, asTest);
    await eventually(async () => expect(await client.get(defaultCr)).toBeUndefined());
  });
});

describe('a cluster', () => {
  test('takes modules into its catalog, channel by channel', async () => {
    await world.addModule({ name: 'sample', version: '1.0.0', channel: ['regular', 'fast'] });
    await world.addModule({ name: 'sample', version: '1.1.0', channel: 'fast' });
    const { spec } = await client.get(idOf(kymaKinds.ModuleReleaseMeta, 'sample', 'kcp-system'));
    expect(spec.channels).toEqual([
      { channel: 'regular', version: '1.0.0' },
      { channel: 'fast', version: '1.1.0' },
    ]);
  });

  test("records Pawl's writes and nobody else's", async () => {
    await world.addKyma('audited', world.controlPlane, { modules: ['sample'] });
    const asPawl = { kubeconfigPath: world.controlPlane.pawlKubeconfigPath };
    expect(await world.kubectl(asPawl, ['create', 'configmap', 'by-pawl'])).toMatchObject({ code: 0 });
    await eventually(async () =>
      expect(await world.controlPlane.writes()).toMatchObject([{ verb: 'create', name: 'by-pawl' }]),
    );
  });

  test("queues Pawl's requests by priority and fairness, as it would any administrator's but a master's", async () => {
    const asPawl = { kubeconfigPath: world.controlPlane.pawlKubeconfigPath };
    expect(await world.kubectl(asPawl, ['get', 'namespaces'])).toMatchObject({ code: 0 });
    expect(await client.request({ path: '/metrics' })).toMatch(
      /^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="global-default".*\} [1-9]/m,
    );
  });

  test('collects garbage', async () => {
    const { metadata } = await client.apply(idOf(kinds.ConfigMap, 'owner', namespace), asTest);
    const owned = idOf(kinds.ConfigMap, 'owned', namespace);
    owned.metadata.ownerReferences = [{ ...kinds.ConfigMap, name: 'owner', uid: metadata.uid }];
    await client.apply(owned, asTest);
    await client.delete(idOf(kinds.ConfigMap, 'owner', namespace));
    await eventually(async () => expect(await client.get(owned)).toBeUndefined());
  });

  test('hangs when paused, refuses when stopped, and comes back with its objects and its controllers', async () => {
    const version = (timeoutMs) => client.request({ path: '/version', timeoutMs });
    world.controlPlane.pause();
    await expect(version(300)).rejects.toMatchObject({ errorClass: 'Unreachable' });
    world.controlPlane.resume();
    await version();

    await world.controlPlane.stop();
    await expect(version()).rejects.toMatchObject({ errorClass: 'Unreachable' });
    await world.controlPlane.start();
    await expectStatus(workload('after-restart'), rolledOut);
  });
});
