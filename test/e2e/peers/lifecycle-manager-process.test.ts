import { describe, expect, onTestFinished, test } from 'vitest';
import { addModule } from '../../../src/sandbox/modules/catalog.js';
import { eventually, startWorld } from '../../support/index.js';
import { kymaIn } from '../../support/kyma.js';
import { skipping } from '../../support/node/machine.js';
import {
  installLifecycleManagerCrds,
  startLifecycleManager,
  whyNoLifecycleManager,
} from './lifecycle-manager-process.js';

describe.skipIf(skipping(whyNoLifecycleManager))('Lifecycle Manager as a plain process', () => {
  test("installs a module that the runtime's user asks for", async () => {
    const world = await startWorld({ crds: installLifecycleManagerCrds });
    onTestFinished(world.stop);
    const [runtime] = world.runtimes;
    const { sample } = await addModule(world.controlPlane.client, world.registry.url, { name: 'sample' });
    await startLifecycleManager(world);
    await world.addKyma('one', runtime);
    const kyma = kymaIn(world, 'one', runtime);
    const shows = (status) =>
      eventually(async () => expect((await kyma.read()).status).toMatchObject(status));
    await shows({ state: 'Ready' });

    // Its next pass is five minutes away, so only the watcher can tell it.
    await kyma.edit(() => ({ modules: [{ name: 'sample' }] }));
    await shows({ state: 'Ready', modules: [{ name: 'sample', version: '1.0.0', state: 'Ready' }] });
    expect((await runtime.client.get(sample.configMap)).data).toEqual({ version: '1.0.0' });
  });
});
