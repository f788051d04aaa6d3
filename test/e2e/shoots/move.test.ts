// Detours and kills are in test/e2e/moves.
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { idOf, kinds, secretText } from '../../../src/lib/kube/objects.js';
import { awayOf } from '../../../src/operations/kyma/rules/rest.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { projectNamespace } from '../../../src/sandbox/shoots/index.js';
import { createMovingShoot, startTwoSeeds, type MovingShoot, type TwoSeeds } from '../../support/moves.js';
import { recordOperations, withWorkers } from '../../support/shoots.js';

let stage: TwoSeeds;
let shoot: MovingShoot;

beforeAll(async () => {
  stage = await startTwoSeeds();
  const annotations = { 'pawl.dev/runs-on': `${projectNamespace}/mover` };
  await stage.world.addKyma('mover', undefined, { annotations });
  const spec = { ...withWorkers, extensions: [{ type: 'audit' }] };
  shoot = await createMovingShoot(stage, 'mover', spec, { 'operator.kyma-project.io/kyma-name': 'mover' });
}, 600_000);
afterAll(() => stage?.world.stop());

const refusal = (text: string) =>
  shoot.until({
    status: {
      lastOperation: { type: 'Migrate', state: 'Failed', description: expect.stringContaining(text) },
    },
  });

test('a destination that will not do stops the move before the source is touched', async () => {
  const pods = await shoot.pods('local');
  const { backup } = (await stage.garden.get(idOf(gardenKinds.Seed, 'second'))).spec;
  await stage.editSeed('second', { backup: null, taints: [{ key: 'reserved' }] });
  await shoot.moveTo('second');
  expect((await refusal('Seed second has no spec.backup')).status.lastErrors[0].description).toContain(
    'reserved',
  );

  const credentialsRef = { ...backup.credentialsRef, name: 'misspelt' };
  await stage.editSeed('second', { backup: { ...backup, credentialsRef }, taints: null });
  await shoot.request('retry');
  expect((await refusal('misspelt')).status).toMatchObject({
    seedName: 'local',
    move: { phase: 'Checking' },
  });

  expect(await shoot.pods('local')).toEqual(pods);
  await shoot.expectIntact('local');
  await stage.editSeed('second', { backup });
});

test('a shoot moves with every acknowledged write, its credentials and its cloud resources', async () => {
  expect(shoot.cloudBefore).toMatchObject({
    state: { network: expect.any(String) },
    nodes: [expect.any(String)],
  });
  const operations = await recordOperations(stage.world, shoot);
  await shoot.request('retry');
  const access = () => stage.garden.get(idOf(kinds.Secret, 'kubeconfig-mover', 'kcp-system'));
  await expect.poll(async () => awayOf(await access())).toBe('Moving');
  await shoot.restsIn('second');
  await shoot.expectIntact('second');

  const succeeded = operations.filter(({ state }) => state === 'Succeeded').map(({ type }) => type);
  expect([...new Set(succeeded)]).toEqual(['Migrate', 'Restore']);
  const stored = async (bucket: string) =>
    (await readdir(join(stage.world.dir, 'backups'), { recursive: true })).filter(
      (path) => path.startsWith(bucket) && path.endsWith('.manifest'),
    );
  expect(await stored('local')).toEqual([]);
  const { snapshots } = (await shoot.get()).status.backup;
  expect(snapshots.map(({ reason }) => reason)).toEqual(expect.arrayContaining(['restored', 'move']));
  expect(await stored('second')).toHaveLength(snapshots.length);

  const secret = await access();
  expect(awayOf(secret)).toBeUndefined();
  const asKyma = connect(accessFromText(secretText(secret, 'config')));
  expect(await asKyma.get(idOf(kinds.Secret, 'note', 'default'))).toBeDefined();
  await asKyma.close();
});
