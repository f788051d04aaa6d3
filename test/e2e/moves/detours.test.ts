import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { createMovingShoot, startTwoSeeds, type MovingShoot, type TwoSeeds } from '../../support/moves.js';
import { asTest, withWorkers } from '../../support/shoots.js';

let stage: TwoSeeds;
let shoot: MovingShoot;

beforeAll(async () => {
  stage = await startTwoSeeds();
  shoot = await createMovingShoot(stage, 'rover', withWorkers);
}, 600_000);
afterAll(() => stage?.world.stop());

const sourceStops = () => expect.poll(() => shoot.pods('local')).toEqual([]);

test('a move that is cancelled half way stays put, refuses what would harm it, and can be called off', async () => {
  await shoot.annotate({ [shootFaults.slow]: 'Infrastructure' });
  await shoot.moveTo('second');
  await sourceStops();
  await stage.world.temporal.client.workflow.getHandle(shoot.workflowId).cancel();
  expect((await shoot.inState('Aborted')).status).toMatchObject({
    seedName: 'local',
    move: { phase: 'Leaving' },
  });
  await expect(shoot.remove()).rejects.toThrow('cannot be deleted until its move has ended');
  await expect(shoot.moveTo('third')).rejects.toThrow('seedName can only be local or second');
  await expect(shoot.hibernate(true)).rejects.toThrow('cannot change while the shoot moves');

  await shoot.annotate({ [shootFaults.slow]: null });
  await shoot.moveTo('local');
  await shoot.restsIn('local');
  await shoot.expectIntact('local');
  expect((await shoot.inSeed(extensionKinds.Infrastructure)).metadata.finalizers).toHaveLength(1);
});

test('a destination that cannot finish hands the shoot back to the volume that the source has kept', async () => {
  const claims = async () =>
    (
      await stage.garden.list(
        { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
        { namespace: shoot.technicalId },
      )
    ).map(({ metadata }) => metadata.uid);
  const before = await claims();
  // The source has its load balancer already.
  await shoot.annotate({ [shootFaults.fail]: 'LoadBalancer' });
  await shoot.moveTo('second');
  await shoot.inPhase('Restoring');
  await expect.poll(() => shoot.pods('second')).not.toEqual([]);
  await shoot.moveTo('local');
  await shoot.restsIn('local');
  await shoot.annotate({ [shootFaults.fail]: null });
  await shoot.expectIntact('local');
  expect(await claims()).toEqual(before);
  expect(before).toHaveLength(1);
});

test('a move that is turned round after the destination has served brings its writes back', async () => {
  const slow = (parts: string | null) =>
    stage.seeds.second.patch(
      idOf(kinds.Namespace, shoot.technicalId),
      { metadata: { annotations: { [shootFaults.slow]: parts } } },
      asTest,
    );
  await shoot.moveTo('second');
  // The Worker is then never created there, so only the ShootState knows of it.
  await shoot.soon(() => slow('ControlPlane'));
  await shoot.inPhase('Serving');
  const before = shoot.acknowledged.length;
  await expect.poll(() => shoot.acknowledged.length).toBeGreaterThan(before);
  await shoot.moveTo('local');
  await shoot.inPhase('Leaving');
  await slow(null);
  await shoot.restsIn('local');
  await shoot.expectIntact('local');
}, 600_000);

test('a shoot moves in its sleep, with a CA rotation prepared, and moves back awake', async () => {
  await shoot.request('rotate-ca-start');
  await shoot.settled();
  await shoot.hibernate(true);
  await shoot.moveTo('second');
  const { status } = await shoot.restsIn('second');
  expect(status).toMatchObject({
    hibernated: true,
    credentials: { rotation: { certificateAuthorities: { phase: 'Prepared' } } },
  });
  expect(await shoot.pods('second')).toEqual([]);

  await shoot.hibernate(false);
  await shoot.settled();
  // Hibernation has replaced the machines.
  shoot.cloudBefore.nodes = (await shoot.admin.list(kinds.Node)).map(({ metadata }) => metadata.uid);
  await shoot.expectIntact('second');
  await shoot.moveTo('local');
  await shoot.restsIn('local');
  await shoot.expectIntact('local');
}, 600_000);
