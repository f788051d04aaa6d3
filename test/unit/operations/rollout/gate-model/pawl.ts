// Pawl's real rules, run on the model's world one step at a time. Only storage and runtimes are the model's.
import { contentOf, pulledFor } from '../../../../../src/activities/kyma/content.js';
import { assertPermitted } from '../../../../../src/activities/kyma/permit.js';
import { survey } from '../../../../../src/activities/rollout/survey.js';
import { assignModules, withoutDowngrade } from '../../../../../src/operations/kyma/rules/assign.js';
import { recordAnnotation, recordOf } from '../../../../../src/operations/kyma/rules/inventory.js';
import { isLeftAlone } from '../../../../../src/operations/kyma/rules/inputs.js';
import { desiredManifest } from '../../../../../src/operations/kyma/rules/manifest.js';
import { moduleStatus } from '../../../../../src/operations/kyma/rules/module-status.js';
import { namedRevision } from '../../../../../src/operations/kyma/rules/revision.js';
import {
  deliveryKey,
  deliveryOf,
  forgottenVersion,
  highestVersionOf,
} from '../../../../../src/operations/kyma/rules/runtime-record.js';
import { admissionKey } from '../../../../../src/operations/rollout/rules/admission.js';
import { inputsFor } from '../../../../../src/operations/rollout/rules/inputs.js';
import { obey } from '../../../../../src/operations/rollout/rules/record.js';
import { recordIdOf, type Verb } from '../../../../../src/operations/rollout/rules/types.js';
import { PawlError } from '../../../../../src/lib/errors.js';
import { canaryWave, policyOf } from '../fixtures.js';
import type { Oracle } from './oracle.js';
import { type Cluster, contentIn, settings, slowStartMs, type Track, tracks, type World } from './world.js';

const asStored = (object) => JSON.parse(JSON.stringify(object));

function unlessRefused(error: unknown) {
  if (!(error instanceof PawlError)) throw error;
  return false;
}

function policiesIn({ policy }: World) {
  if (!policy) return [];
  const { form, manual, soakMs, maxConcurrent } = policy;
  const rest = { name: 'rest', percent: form === 'invalid' ? 0 : 100, ...(manual && { approval: 'manual' }) };
  const modules = form === 'misspelled' ? ['ap', 'agnet'] : ['app', 'agent'];
  return [policyOf({ modules, waves: [{ ...canaryWave, soak: `${soakMs / 1000}s` }, rest], maxConcurrent })];
}

export class Pawl {
  constructor(
    private readonly world: World,
    private readonly oracle: Oracle,
  ) {}

  private gate() {
    const { frozen, records } = this.world;
    return { frozen, policies: policiesIn(this.world), rollouts: [...records.values()], recorded: true };
  }

  private describe = async (component: string, version: string) => ({
    version,
    source: { ref: this.world.tags.get(`${component}:${version}`) },
  });

  private healthCheck(cluster: Cluster, module: string) {
    if (cluster.offline) return { unreachable: 'it does not answer' };
    const manifest = cluster.manifests[module];
    const forgotten = forgottenVersion(deliveryOf(cluster.record, module), manifest);
    if (!manifest || this.world.isHealthy(cluster, module)) return { forgotten };
    const { quality, since } = cluster.runs[module] ?? {};
    const failing = quality === 'broken' && { troubled: true, failingSince: since };
    return { forgotten, unready: { message: `it is ${quality}`, ...failing } };
  }

  private store(track: Track, status) {
    const { module, channel } = track;
    const id = recordIdOf(track);
    const metadata = { ...id.metadata, resourceVersion: this.world.unique() };
    this.world.records.set(track, asStored({ ...id, metadata, spec: { module, channel }, status }));
  }

  /** A round as far as the write of its record. */
  async decide(track: Track, retried = false) {
    const { world } = this;
    this.admit(track);
    const named = (name: string) => world.clusters.find((each) => each.name === name)!;
    const fleet = {
      read: async () => ({
        kymas: world.clusters.map(({ kyma }) => kyma),
        manifests: world.clusters.flatMap(({ manifests }) => manifests[track.module] ?? []),
      }),
      checkHealth: async (_track, members) =>
        new Map(
          members.map((each) => [
            each.cluster,
            this.healthCheck(named(each.kyma.metadata.name), track.module),
          ]),
        ),
      pinOf: async (release) => ({
        source: (await this.describe(release.componentName, release.version)).source,
      }),
      flawOf: async () => undefined,
    };
    if (retried) this.oracle.retried(track);
    const rollout = inputsFor(track, { gate: this.gate(), catalog: world.catalog() });
    const now = new Date(++world.now);
    const { status, admissions = [] } = await survey({ settings }, rollout, fleet, { retried, now });
    if (!status) return;
    this.store(track, status);
    world.unwritten.set(track, admissions);
    this.oracle.recorded(track);
  }

  /** The rest of the round. A Kyma that has changed since it was read is passed over. */
  admit(track: Track) {
    const { world } = this;
    for (const { member, admission } of world.unwritten.get(track) ?? []) {
      const cluster = world.clusters.find(({ kyma }) => kyma === member.kyma);
      const annotations = { [admissionKey(track.module)]: JSON.stringify(admission) };
      if (cluster)
        world.editKyma(cluster, ({ metadata }) => Object.assign(metadata.annotations, annotations));
    }
    world.unwritten.delete(track);
  }

  /** Whether the order was taken. */
  order(track: Track, verb: Verb) {
    const before = this.world.records.get(track)?.status;
    if (!before) return false;
    try {
      this.store(track, obey(before, { verb, by: 'ada', at: new Date(++this.world.now).toISOString() }));
    } catch (error) {
      return unlessRefused(error);
    }
    this.oracle.ordered(track, verb, before);
    return true;
  }

  private plan(cluster: Cluster) {
    const { kyma, manifests, record } = cluster;
    const [catalog, now] = [this.world.catalog(), new Date(this.world.now)];
    const context = { kyma, catalog, settings, now, gate: this.gate(), runtime: record };
    return assignModules(isLeftAlone(kyma) ? undefined : kyma.spec, Object.values(manifests), context).map(
      (assignment) => withoutDowngrade(assignment, record).plan,
    );
  }

  private async write(cluster: Cluster, target) {
    const { world } = this;
    const store = {
      async template({ name }) {
        if (!world.templates.has(name)) throw new PawlError('NotInCatalog', `${name} is gone`);
        return world.templates.get(name);
      },
    };
    const live = cluster.manifests[target.module];
    const [gate, sources] = [this.gate(), { describe: this.describe }];
    const pulled = await pulledFor(sources, target);
    const { template, content } = await contentOf({ store, sources }, target, { live, gate, pulled });
    assertPermitted(gate, cluster.kyma, target, live);

    const manifest = asStored(desiredManifest(cluster.kyma, target, template, content, settings));
    const { uid = world.unique(), creationTimestamp = new Date(world.now).toISOString() } =
      live?.metadata ?? {};
    Object.assign(manifest.metadata, { uid, creationTimestamp });
    manifest.metadata.annotations[recordAnnotation] = JSON.stringify((live && recordOf(live)) ?? { uid });
    const sameLayer = live?.spec.install.source.ref === manifest.spec.install.source.ref;
    manifest.status = sameLayer ? live.status : { ...live?.status, state: 'Processing' };
    cluster.manifests[target.module] = manifest;
    this.oracle.written(cluster, target.module, live);
    return true;
  }

  private apply(cluster: Cluster, module: string) {
    const { world } = this;
    const manifest = structuredClone(cluster.manifests[module]);
    const { version, install } = manifest.spec;
    const [record, revision, layer] = [recordOf(manifest)!, namedRevision(manifest), install.source.ref];
    if (record.layer !== layer || (record.revision ?? record.version) !== revision) {
      const since = ++world.now;
      const given = { version, revision: revision === version ? undefined : revision, layer, since };
      const applied = { ...given, uid: record.uid, applied: 'all', highest: highestVersionOf(record) };
      manifest.metadata.annotations[recordAnnotation] = JSON.stringify(applied);
      const delivery = { ...given, manifest: manifest.metadata.name, kinds: [] };
      cluster.record.data[deliveryKey(module)] = JSON.stringify(delivery);
    }
    const [content, running] = [contentIn(module, manifest), cluster.runs[module]];
    if (content !== running?.content)
      cluster.runs[module] = { content, quality: world.qualities.get(layer)!, since: world.now };
    const state = world.isHealthy(cluster, module) ? 'Ready' : 'Processing';
    if (state !== manifest.status.state || !manifest.status.lastOperation)
      manifest.status = { state, lastOperation: { lastUpdateTime: new Date(world.now).toISOString() } };
    cluster.manifests[module] = manifest;
  }

  private report(cluster: Cluster, plans) {
    const { kyma, manifests } = cluster;
    const modules = plans.flatMap((plan) => moduleStatus(plan, manifests[plan.name], [], undefined) ?? []);
    const settled = plans.every(({ name, need }) => !need?.seen && manifests[name]?.status.state === 'Ready');
    const status = { modules, activeChannel: settled ? kyma.spec.channel : kyma.status?.activeChannel };
    if (JSON.stringify(status) !== JSON.stringify(kyma.status))
      this.world.editKyma(cluster, (edited) => (edited.status = status));
  }

  /** The next step of a Kyma's run: its plan, the writes of its Manifests, or their apply. */
  async advance(cluster: Cluster) {
    const { run } = cluster;
    cluster.run = undefined;
    if (cluster.offline) return;
    if (!run) {
      cluster.run = { next: 'write', plans: this.plan(cluster) };
    } else if (run.next === 'write') {
      const plans = [];
      for (const plan of run.plans)
        if (!plan.write || (await this.write(cluster, plan.write).catch(unlessRefused))) plans.push(plan);
      cluster.run = { next: 'apply', plans };
    } else {
      for (const { name, action } of run.plans) if (action === 'install') this.apply(cluster, name);
      this.report(cluster, run.plans);
      this.oracle.observe();
    }
  }

  async reconcile(cluster: Cluster) {
    do await this.advance(cluster);
    while (cluster.run);
  }

  pass(ms: number) {
    this.world.now += ms;
    this.oracle.observe();
  }

  async rounds() {
    for (const track of tracks) {
      await this.decide(track);
      this.admit(track);
    }
  }

  /** Every rollout has a round and every Kyma a run, and then some time passes. */
  async cycle(ms = 15_000) {
    await this.rounds();
    for (const cluster of this.world.clusters) await this.reconcile(cluster);
    this.pass(ms);
  }

  /** Cycles until nothing has changed for two of them. */
  async settle() {
    const picture = () =>
      JSON.stringify([
        this.world.clusters.map(({ runs, kyma }) => [runs, kyma.metadata.resourceVersion]),
        [...this.world.records.values()].map(({ status }) => [status.state, status.message]),
      ]);
    for (let [quiet, cycles] = [0, 0]; quiet < 2; cycles++) {
      this.oracle.require(cycles < 80, 'Pawl comes to rest', 'it still changes things after 80 cycles');
      const before = picture();
      await this.cycle(slowStartMs);
      quiet = picture() === before ? quiet + 1 : 0;
    }
  }
}
