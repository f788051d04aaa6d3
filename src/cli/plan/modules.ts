// Dry-runs a Kyma's plan for its modules, with the same renderer and rules as a real run.
import { contentOf, pulledFor } from '../../activities/kyma/content.js';
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { Removal, waitsForUsers } from '../../activities/kyma/removal.js';
import { recordOf, syncedIds, wasShipped } from '../../operations/kyma/rules/inventory.js';
import { defaultResourceOf, desiredManifest } from '../../operations/kyma/rules/manifest.js';
import { describePin, modulePinOf } from '../../operations/kyma/rules/module-pins.js';
import { managers } from '../../operations/kyma/rules/names.js';
import type { ModulePlan } from '../../operations/kyma/rules/plan.js';
import { injectsSecrets, render, renderDigest, sourceNamesOf } from '../../operations/kyma/rules/render.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import { holds, isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import { shareOf, type Shipment } from '../../operations/rollout/rules/preview/inventories.js';
import { moveOf } from '../../operations/rollout/rules/preview/move.js';
import type { Change, ObjectChange } from '../../operations/rollout/rules/preview/types.js';
import { normalize } from '../../lib/kube/apply/index.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf, messageOf } from '../../lib/errors.js';
import { describeSome } from '../../lib/naming.js';
import { changeOf, findLive, previewApply } from './objects.js';
import { previewPrune, previewRemoval } from './prune.js';

export interface Site {
  deps: KymaDeps;
  kyma: Kyma;
  manifests: Manifest[];
  runtime: KubeClient;
}

const otherFlags = 'Pawl applied it with other flags than these, so give its own after "--"';

async function shipmentOf(site: Site, plan: ModulePlan, present?: Manifest): Promise<Shipment | undefined> {
  const { store, sources, settings } = site.deps;
  if (plan.action === 'remove') return present && { manifest: present, objects: [] };
  if (plan.action !== 'install' || moveOf(plan, present).action === 'none') return undefined;
  let manifest = present;
  if (plan.write) {
    const state = { live: present, gate: await store.gate(), pulled: await pulledFor(sources, plan.write) };
    const { template, content } = await contentOf(site.deps, plan.write, state);
    manifest = desiredManifest(site.kyma, plan.write, template, content, settings);
  }
  if (!manifest) return undefined;
  const layer = await normalize(site.runtime, await sources.load(manifest.spec.install.source));
  const secrets = await store.secrets(sourceNamesOf(layer, manifest, settings));
  return { manifest, objects: render(layer, manifest, settings, secrets) };
}

async function defaultResourceChange(
  { runtime }: Site,
  plan: ModulePlan,
  { manifest, objects }: Shipment,
): Promise<ObjectChange[]> {
  const note = "the module's default resource";
  const resource = plan.createResource ? defaultResourceOf(manifest) : undefined;
  if (!resource || objects.some((object) => keyOf(object) === keyOf(resource))) return [];
  return (await findLive(runtime, resource)) ? [] : [changeOf('created', resource, { note })];
}

/** A new release, and the first run after Lifecycle Manager, delete failed Jobs so that they run again. */
async function rerunJobs(
  runtime: KubeClient,
  { manifest }: Shipment,
  applied: KubeObject[],
  present?: Manifest,
): Promise<ObjectChange[]> {
  if (!present?.status?.synced?.length) return [];
  const { since, layer } = recordOf(present) ?? {};
  if (since && layer === manifest.spec.install.source.ref) return [];
  const jobs = await mapLimited(
    applied.filter((object) => isKind(object, kinds.Job)),
    4,
    (job) => runtime.get(job),
  );
  return jobs.flatMap((job) =>
    job && holds(job, 'Failed') && wasShipped(job)
      ? changeOf('replaced', job, { note: 'it has failed, so it runs again' })
      : [],
  );
}

function noteOn(
  { deps: { settings }, kyma }: Site,
  plan: ModulePlan,
  present?: Manifest,
): string | undefined {
  if (plan.problem) return plan.problem.message;
  if (plan.pinned) return describePin(modulePinOf(kyma, plan.name) ?? {});
  if (plan.entry?.maintenance) return 'a new version waits for its maintenance window';
  if (plan.action === 'orphan') return 'no Kyma refers to its Manifest';
  if (!present) return undefined;
  if (plan.action === 'leave') return 'its Manifest has the skip label';
  const { applied, layer } = recordOf(present) ?? {};
  const comparable =
    applied && layer === present.spec.install.source.ref && !injectsSecrets(present, settings);
  return comparable && applied !== renderDigest(present, settings, []) ? otherFlags : undefined;
}

async function objectChanges(
  site: Site,
  plan: ModulePlan,
  shipment: Shipment,
  shipments: Shipment[],
): Promise<Pick<Change, 'objects' | 'note'>> {
  const { kyma, manifests, runtime } = site;
  const { applied, departure, all } = shareOf(shipment, shipments, manifests);
  const present = manifests.find(({ metadata }) => metadata.name === plan.manifest);
  if (plan.action === 'remove') {
    const removal = new Removal(runtime, shipment.manifest, all, kyma);
    const obstacle = await removal.nextObstacle();
    const waits = obstacle &&
      waitsForUsers(obstacle) && {
        note: `it stays until its users' resources are gone: ${describeSome(obstacle.objects)}`,
      };
    return { objects: await previewRemoval(runtime, removal, departure), ...waits };
  }
  const options = {
    manager: managers.applier,
    ownWebhooks: present && syncedIds(present),
    departing: departure.departing,
    yieldToInjectors: true,
  };
  const reruns = await rerunJobs(runtime, shipment, applied, present);
  const isRerun = ({ kind, namespace, name }: ObjectChange): boolean =>
    reruns.some((job) => job.kind === kind && job.namespace === namespace && job.name === name);
  const found = await Promise.all([
    previewApply(runtime, applied, options).then((changes) => [
      ...changes.filter((each) => each.change === 'refused' || !isRerun(each)),
      ...reruns,
    ]),
    defaultResourceChange(site, plan, shipment),
    previewPrune(
      runtime,
      departure,
      shipments.flatMap(({ objects }) => objects),
    ),
  ]);
  return { objects: found.flat() };
}

/** A module that cannot be pulled or read has an error, and the others are still worked out. */
export async function previewModules(site: Site, plans: ModulePlan[]): Promise<Change[]> {
  const { manifests } = site;
  const modules = await Promise.all(
    plans.map(async (plan) => {
      const present = manifests.find(({ metadata }) => metadata.name === plan.manifest);
      const change: Change = {
        ...{ name: plan.name, ...moveOf(plan, present), note: noteOn(site, plan, present) },
        ...{ waits: plan.entry?.maintenance || undefined, problem: plan.problem?.errorClass, objects: [] },
      };
      const failed = (error: unknown): undefined =>
        void Object.assign(change, { error: messageOf(error), errorClass: classOf(error) });
      return { plan, change, failed, shipment: await shipmentOf(site, plan, present).catch(failed) };
    }),
  );
  // An object may move between modules, so collect what all of them ship before judging any.
  const shipments = modules.flatMap(({ shipment }) => shipment ?? []);
  for (const { plan, change, failed, shipment } of modules) {
    if (shipment) Object.assign(change, await objectChanges(site, plan, shipment, shipments).catch(failed));
  }
  return modules.map(({ change }) => change);
}
