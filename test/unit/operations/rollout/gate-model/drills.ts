// What must be possible whatever came before: a rollback, and a good release.
import { labels } from '../../../../../src/operations/kyma/rules/names.js';
import type { Scene } from './steps.js';
import { nameOf, type Track, tracks, type World } from './world.js';

function endOutages(world: World) {
  world.frozen = false;
  for (const cluster of world.clusters) {
    cluster.offline = false;
    world.editKyma(cluster, ({ metadata }) => delete metadata.labels[labels.skip]);
  }
}

/** After a rebuild no template is left of the version to go back to, and no Manifest has been recovered. */
function isGone({ records, templates, clusters }: World, track: Track) {
  const version = records.get(track).status.lastGood.split('@')[0];
  const running = clusters.filter(({ runs }) => runs[track.module]?.content.includes(` ${version} `));
  const unrecovered = running.length > 0 && running.every(({ manifests }) => !manifests[track.module]);
  return unrecovered && !templates.has(`${track.module}-${version}`);
}

/** The policy and the catalog stay as they are, however broken. */
export async function rollBackWhole({ world, pawl, oracle }: Scene, track: Track, say) {
  say(`outages end, and ${nameOf(track)} is rolled back`);
  endOutages(world);
  await pawl.cycle();
  await pawl.decide(track);
  const { target, clusters, due } = oracle.rollbackOf(track);
  const begun = ['RollingBack', 'RolledBack'].includes(world.records.get(track)?.status.state);
  const rule = 'A rollback is possible';
  if (!begun && !pawl.order(track, 'rollback'))
    return oracle.require(!due, rule, `that of ${target} is refused`);
  await pawl.settle();
  if (isGone(world, track)) return;
  for (const { name, runs } of clusters)
    oracle.require(runs[track.module].content !== target, rule, `${name} still runs ${target}`);
}

export async function releaseToAll({ world, pawl, oracle }: Scene, say) {
  endOutages(world);
  if (world.policy) world.policy = { ...world.policy, form: 'valid' };
  await pawl.settle();
  const [regular, fast, mandatory] = tracks;
  const versions = { app: world.release(regular, 'good'), agent: world.release(mandatory, 'good') };
  world.offers.set(fast, versions.app);
  say(`faults end, and ${JSON.stringify(versions)} are released and approved`);
  for (let orders = 0; orders < 8; orders++) {
    await pawl.settle();
    const verbFor = (track) =>
      /record .* was lost/.test(world.records.get(track).status.message) ? 'resume' : 'approve';
    if (tracks.filter((track) => pawl.order(track, verbFor(track))).length === 0) break;
  }
  for (const { name, runs } of world.clusters)
    for (const [module, version] of Object.entries(versions)) {
      const { content } = runs[module] ?? {};
      const said = `${name} runs ${content ?? `no ${module}`}`;
      oracle.require(content?.startsWith(`${module} ${version} `), 'A good release arrives', said);
    }
}
