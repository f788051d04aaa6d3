// What one idle period costs a runtime's API server. Lifecycle Manager is not run: its requests are replayed.
import { setTimeout as sleep } from 'node:timers/promises';
import { kymaKinds, runtimeNamespace as namespace } from '../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../src/operations/kyma/rules/runtime-objects.js';
import { isKind, kinds } from '../../src/lib/kube/objects.js';
import { accessFromText } from '../../src/lib/kube/access.js';
import { normalize } from '../../src/lib/kube/apply/index.js';
import { connect } from '../../src/lib/kube/client.js';
import type { KubeObject } from '../../src/lib/kube/types.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import type { Cluster } from '../../src/sandbox/servers/cluster.js';
import { mapLimited } from '../../src/lib/concurrency.js';
import { fiveModules, fleetOf } from '../fleet.js';
import { operatorModule } from '../operator-module.js';
import { check, type Options, ratio, type Result, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { exactCpuSecondsOf, secondsFor } from '../usage.js';

/** Longer than Pawl keeps an idle connection, so that each sweep pays for its handshakes. */
const restMs = 11_000;
/** For what a server does after its answer. */
const tailMs = 200;

/** A Kyma's pass and its Manifests': every object applied again, the status written, and six reads. */
async function replayFor(stage: Stage, runtime: Cluster): Promise<() => Promise<unknown>> {
  // As the same user as Pawl, so that both pay for the audit log.
  const client = connect(accessFromText(runtime.pawlKubeconfig));
  stage.onStop(() => client.close());
  const applies = (await runtime.writes()).filter(
    ({ verb, dryRun, resource }) => verb === 'patch' && !dryRun && resource !== 'kymas',
  );
  const paths = new Set(applies.map(({ uri }) => uri.split('?')[0]!));
  const objects = await normalize(
    client,
    await mapLimited(paths, 8, (path) => client.request<KubeObject>({ path })),
  );
  const options = { manager: 'replay' };
  return async () => {
    const [kyma] = await Promise.all([client.get(runtimeKymaId), client.get(runtimeKymaId)]);
    for (const kind of [kymaKinds.ModuleTemplate, kymaKinds.ModuleReleaseMeta]) await client.list(kind);
    await mapLimited(objects, 8, (object) => client.apply(object, options));
    await client.get(objects.find((object) => isKind(object, kinds.Deployment))!);
    await client.list(kinds.Pod, { namespace });
    await client.patch(runtimeKymaId, { status: kyma?.status }, { ...options, subresource: 'status' });
  };
}

/** Per cluster, less what the runtimes' API servers use in as long a time with no request. */
async function cpuMsFor({ runtimes }: Stage, period: () => Promise<unknown>): Promise<number> {
  const used = () => runtimes.reduce((sum, runtime) => sum + exactCpuSecondsOf(runtime.pid()), 0);
  const atStart = used();
  const seconds = await secondsFor(() => period().then(() => sleep(tailMs)));
  const atEnd = used();
  await sleep(seconds * 1000);
  return ((atEnd - atStart - (used() - atEnd)) * 1000) / runtimes.length;
}

export const idle = ({ quick, runs }: Options): Promise<Result[]> =>
  onStage({ runtimes: quick ? 1 : 3, audit: true }, async (stage) => {
    const { controlPlane, runtimes, registry } = stage;
    for (const name of fiveModules)
      await addModule(controlPlane.client, registry.url, { name, objects: operatorModule(name, '1.0.0') });
    const fleet = await fleetOf(stage, runtimes);
    await stage.startPawl({ 'kyma-requeue-success-interval': '24h' });
    await fleet.install(fiveModules);
    await stage.settled();
    const replays = await Promise.all(runtimes.map((runtime) => replayFor(stage, runtime)));
    const replay = () => Promise.all(replays.map((each) => each()));
    await Promise.all([replay(), stage.sweep()]);
    await stage.settled();

    const writeCount = async () =>
      (await Promise.all([controlPlane, ...runtimes].map((cluster) => cluster.writes()))).flat().length;
    const [samples, since, unit] = [new Samples(), new Date(), "ms of CPU in a runtime's API server"];
    let writes = 0;
    for (let run = 0; run < 2 * runs - 1; run++) {
      writes -= await writeCount();
      await sleep(restMs);
      samples.add('Pawl', unit, await cpuMsFor(stage, stage.sweep));
      writes += await writeCount();
      // Lifecycle Manager's passes are spread over the period, so its connections stay open.
      await replay();
      samples.add('replay', unit, await cpuMsFor(stage, replay));
    }
    const checks = [
      ratio(samples.of('Pawl'), samples.of('replay'), 0.1),
      check('writes', writes, 0),
      check('Kyma workflows', (await stage.historySince(since)).runs, 0),
    ];
    const title = "One idle period with 5 modules, against a replay of Lifecycle Manager's requests";
    return [{ title, figures: samples.all(), checks }];
  });
