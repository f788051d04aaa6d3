// A snapshot and a restore of a large database against a small one, each with a fresh shoot and a fresh Pawl.
import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { seedContextOf } from '../../src/activities/shoot/seed/index.js';
import { withEtcd } from '../../src/activities/shoot/seed/etcd-access.js';
import type { ShootDescription } from '../../src/activities/shoot/seed/types.js';
import { encode } from '../../src/lib/etcd/protobuf.js';
import { annotate } from '../../src/lib/kube/edits.js';
import { idOf } from '../../src/lib/kube/objects.js';
import { backupAnnotations } from '../../src/operations/shoot/rules/backups/orders.js';
import { gardenKinds, type Shoot } from '../../src/operations/shoot/rules/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { envOf } from '../../src/sandbox/pawl-process.js';
import { pawl } from '../../test/support/cli.js';
import { type Options, ratio, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { peakMiBOf, secondsFor } from '../usage.js';

const id = idOf(gardenKinds.Shoot, 'large', 'garden-local');

async function createShoot({ controlPlane: { client } }: Stage): Promise<ShootDescription> {
  const spec = { cloudProfile: { name: 'local' }, region: 'local', provider: { type: 'local' } };
  await client.create({ ...id, spec }, asSandbox);
  for (const deadline = Date.now() + 300_000; Date.now() < deadline; await sleep(500)) {
    const { status } = (await client.get<Shoot>(id))!;
    if (status?.backup?.snapshots) return { technicalId: status.technicalID } as ShootDescription;
  }
  throw new Error('the shoot got no snapshot');
}

/** Random bytes, which compression cannot shrink, under keys that the API server does not read. */
const fill = ({ controlPlane: { client } }: Stage, shoot: ShootDescription, mebibytes: number) =>
  withEtcd(seedContextOf({ garden: client, seed: client }), shoot, async (etcd) => {
    for (let count = 0; count < mebibytes; count++)
      await etcd.call(
        '/etcdserverpb.KV/Put',
        encode({ 1: Buffer.from(`/filler/${count}`), 2: randomBytes(1024 ** 2) }),
      );
  });

/** The receiver is a child of this process, which plays the kubelet. */
function receiverMiB(): number {
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  try {
    const pid = children.find((each) =>
      readFileSync(`/proc/${each}/cmdline`, 'utf8').includes('receive-snapshot'),
    );
    return (pid && peakMiBOf(Number(pid))) || 0;
  } catch {
    return 0;
  }
}

async function measure(stage: Stage, mebibytes: number, samples: Samples): Promise<void> {
  const add = (what: string, unit: string, value: number) =>
    samples.add(`${mebibytes} MiB: ${what}`, unit, value);
  const run = async (verb: string, ...args: string[]) => {
    const options = { env: envOf(stage), timeoutMs: 1_800_000 };
    const { code, stderr } = await pawl(['snapshots', verb, 'shoot/garden-local/large', ...args], options);
    if (code !== 0) throw new Error(stderr);
  };
  await stage.startPawl();
  await fill(stage, await createShoot(stage), mebibytes);
  add("Pawl's peak memory before", 'MiB', stage.peakMiB());
  add('snapshot', 's', await secondsFor(() => run('take')));

  // Otherwise the restore's time would include two more snapshots.
  await annotate(stage.controlPlane.client, id, { [backupAnnotations.skip]: 'true' }, asSandbox.manager);
  let receiver = 0;
  const sampling = setInterval(() => (receiver = Math.max(receiver, receiverMiB())), 50);
  add(
    'restore',
    's',
    await secondsFor(() => run('restore', 'latest', '--yes').finally(() => clearInterval(sampling))),
  );
  add("Pawl's peak memory", 'MiB', stage.peakMiB());
  add("the receiver's peak memory", 'MiB', receiver);
}

export async function snapshots(options: Options): Promise<void> {
  const [small] = options.mebibytes;
  const samples = new Samples();
  for (const size of options.mebibytes) {
    await onStage(options, { shoots: true }, (stage) => measure(stage, size, samples));
    const compared = size === small ? [] : ["Pawl's peak memory", "the receiver's peak memory"];
    options.report({
      title: `A shoot with ${size} MiB in etcd`,
      figures: samples.all(`${size} MiB: `),
      checks: compared.map((what) =>
        ratio(samples.of(`${size} MiB: ${what}`), samples.of(`${small} MiB: ${what}`), 1.25),
      ),
    });
  }
}
