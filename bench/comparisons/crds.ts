// A provider's CRDs, until all are established. They are deleted between runs, as each makes the next dearer.
import { setTimeout as sleep } from 'node:timers/promises';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { packageKinds } from '../../src/operations/packages/rules/names.js';
import type { Condition, KubeObject } from '../../src/lib/kube/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { packageStream, publishPackage } from '../../src/sandbox/packages/publish.js';
import { metaObject } from '../../src/sandbox/packages/samples.js';
import { mapLimited } from '../../src/lib/concurrency.js';
import { untilSeen } from '../fleet.js';
import { crdOf } from '../operator-module.js';
import { check, type Options, ratio, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { kubectlApplying, yamlOf } from '../tools.js';
import { cpuSecondsOfAll, secondsFor, untilQuiet } from '../usage.js';

interface Contender {
  apply(): Promise<unknown>;
  applyAgain(): Promise<unknown>;
  forget?(): Promise<unknown>;
}

async function kubectl(stage: Stage, objects: KubeObject[]): Promise<Contender> {
  const applyTo = await kubectlApplying(stage, yamlOf(objects));
  const apply = () => applyTo(stage.controlPlane);
  return { apply, applyAgain: apply };
}

async function pawl(stage: Stage, objects: KubeObject[], name: string): Promise<Contender> {
  const { client } = stage.controlPlane;
  const stream = packageStream([metaObject('Provider', name), ...objects]);
  const { image } = await publishPackage(stage.registry.url, `bench/${name}:v1`, stream);
  const id = idOf(packageKinds.provider, name);
  return {
    apply: () => client.apply({ ...id, spec: { package: image } }, asSandbox),
    async applyAgain() {
      const options = { workflowId: `provider/${name}`, taskQueue: 'pawl', signal: 'retry' };
      await (await stage.client.workflow.signalWithStart('provider', options)).result();
    },
    async forget() {
      await client.delete(id);
      while (await client.get(id)) await sleep(250);
    },
  };
}

const isEstablished = ({ status }: KubeObject): boolean =>
  !!(status as { conditions?: Condition[] }).conditions?.some(
    (each) => each.type === 'Established' && each.status === 'True',
  );

export function crds(options: Options): Promise<void> {
  const count = options.quick ? 10 : 300;
  return onStage(options, { audit: true, packages: true }, async (stage) => {
    const { client, writes } = stage.controlPlane;
    const crdWrites = async () => (await writes()).filter(({ name }) => name?.endsWith('.bench')).length;
    await stage.startPawl({ 'package-sweep-interval': '24h' });
    const samples = new Samples();
    let rewrites = 0;

    async function measure(name: string, prepare: typeof pawl, run: number): Promise<void> {
      const objects = Array.from({ length: count }, (_, index) =>
        crdOf(`Kind${index}x`, `group${index % 10}.${name.toLowerCase()}${run}.bench`),
      );
      const isOurs = ({ metadata }: KubeObject) => metadata.name.endsWith('.bench');
      const contender = await prepare(stage, objects, `big${run}`);
      const kind = kinds.CustomResourceDefinition;
      const { seen } = await untilSeen(client, kind, count, (crd) => isOurs(crd) && isEstablished(crd));
      await untilQuiet();
      const cpuBefore = cpuSecondsOfAll();
      samples.add(name, 's', await secondsFor(() => Promise.all([contender.apply(), seen])));
      samples.add(`${name}, CPU of all processes`, 's', cpuSecondsOfAll() - cpuBefore);
      await stage.settled('provider');

      rewrites -= await crdWrites();
      samples.add(`${name}, unchanged`, 's', await secondsFor(contender.applyAgain));
      rewrites += await crdWrites();

      await contender.forget?.();
      await stage.settled('provider');
      await mapLimited(objects, 16, (crd) => client.delete(crd));
      while ((await client.list(kind, { metadataOnly: true })).some(isOurs)) await sleep(1000);
    }

    for (let run = 0; run < options.runs; run++) {
      await measure('Pawl', pawl, run);
      await measure('kubectl', kubectl, run);
    }
    const checks = [
      ratio(samples.of('Pawl'), samples.of('kubectl'), 1.3),
      check('writes to unchanged CRDs', rewrites, 0),
    ];
    options.report({
      title: `Establish ${count} CRDs, then again unchanged`,
      figures: samples.all(),
      checks,
    });
  });
}
