// How long Chromium takes to open `pawl dashboard` on a large fleet.
import { setTimeout as sleep } from 'node:timers/promises';
import { lastErrorMemo } from '../../src/engine/operation.js';
import { mapLimited } from '../../src/lib/concurrency.js';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { controlPlaneNamespace, group, kymaKinds } from '../../src/operations/kyma/rules/names.js';
import { startPawl } from '../../src/sandbox/pawl-process.js';
import { startDashboard } from '../../src/sandbox/servers/dashboard.js';
import { launchChromium } from '../../test/e2e/ui/browser.js';
import { fleetOf, publish } from '../fleet.js';
import { check, type Options, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { peakMiBOf, secondsFor } from '../usage.js';

const targetSeconds = 2;
const failingOneIn = 50;
const flags = { 'enable-kcp-watcher': false };
const asBench = { manager: 'bench' };

/** Copies one installed cluster's Kyma and Manifest. The dashboard reads no runtime, so the copies have none. */
async function growTo(stage: Stage, size: number): Promise<void> {
  const { client } = stage.controlPlane;
  const [kyma] = await client.list(kymaKinds.Kyma);
  const [manifest] = await client.list(kymaKinds.Manifest);
  // Pawl's record names the original's UID. Without a status subresource, one request writes a whole copy.
  const text = JSON.stringify([kyma, { ...manifest, metadata: { ...manifest.metadata, annotations: {} } }]);
  for (const plural of ['kymas', 'manifests']) {
    const crd = (await client.get(idOf(kinds.CustomResourceDefinition, `${plural}.${group}`)))!;
    for (const version of crd.spec.versions) delete version.subresources;
    await client.replace(crd, asBench);
  }
  const asNew = { resourceVersion: undefined, ownerReferences: undefined, managedFields: undefined };
  const copiesFor = (name: string) =>
    JSON.parse(text.replaceAll(kyma.metadata.name, name)).map((copy) => ({
      ...copy,
      metadata: { ...copy.metadata, ...asNew },
    }));
  for (const copy of copiesFor('trial'))
    while (!(await client.create(copy, { ...asBench, dryRun: true })).status) await sleep(100);

  const names = Array.from({ length: size - 1 }, (_, index) => `cluster-${index}`);
  await mapLimited([...names.entries()], 8, async ([index, name]) => {
    for (const copy of copiesFor(name)) await client.create(copy, asBench);
    if (index % failingOneIn > 0) return;
    // No worker takes these runs, so they stay as they are.
    await stage.client.workflow.start('kyma', {
      ...{ workflowId: `kyma/${controlPlaneNamespace}/${name}`, taskQueue: 'bench' },
      searchAttributes: { PawlState: ['Retrying'], PawlError: ['Unreachable'] },
      memo: { [lastErrorMemo]: { errorClass: 'Unreachable', message: `cannot reach ${name}.invalid:443` } },
    });
  });
}

async function measure(stage: Stage, size: number, runs: number): Promise<Samples> {
  const samples = new Samples();
  const { url, pid } = await startDashboard(stage);
  const read = async (part: string) => {
    for (;;) {
      const { picture, problem } = await (await fetch(`${url}/${part}.json`)).json();
      if (problem) throw new Error(problem);
      if (picture) return;
    }
  };
  const firstRead = await secondsFor(() => Promise.all(['fleet', 'modules', 'rollouts'].map(read)));
  samples.add('first read', 's', firstRead);

  const browser = await launchChromium();
  stage.onStop(() => browser.close());
  for (let run = 0; run < runs; run++) {
    const page = await browser.newPage({ viewport: { width: 1440, height: 1000 } });
    const opening = await secondsFor(async () => {
      await page.goto(url);
      await page.locator('#modules article').first().waitFor();
      await page.waitForFunction((count) => document.querySelectorAll('#map a').length === count, size);
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
    });
    samples.add('open', 's', opening);
    if (run === 0) await page.screenshot({ path: '.pawl/screenshots/dashboard-bench.png' });
    await page.close();
  }
  samples.add('peak memory', 'MiB', peakMiBOf(pid()));
  return samples;
}

export async function dashboard(options: Options): Promise<void> {
  const size = options.sizes.at(-1)!;
  await onStage(options, { simulated: 1 }, async (stage) => {
    await publish(stage, ['alpha'], 0);
    await stage.startPawl(flags);
    await (await fleetOf(stage, stage.simulated)).install(['alpha']);
    await stage.pauseSchedules();
    await stage.stopManager();
    await growTo(stage, size);
    // With no worker, every cluster would show as served by nobody.
    await (
      await startPawl(stage, { command: 'worker', flags })
    ).ready;

    const samples = await measure(stage, size, options.runs);
    options.report({
      title: `pawl dashboard on ${size} clusters`,
      figures: samples.all(),
      checks: [check('slowest open, s', samples.of('open').max, targetSeconds)],
    });
  });
}
