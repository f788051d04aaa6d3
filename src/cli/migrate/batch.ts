// Moves a batch of Kymas. The old writer is stopped before the new one is let in, and every stage can be repeated.
import { setTimeout as sleep } from 'node:timers/promises';
import { annotationKeys } from '../../engine/annotations.js';
import { lifecycleManager, shardLabel, shardOf } from '../../engine/shards.js';
import { mapLimited } from '../../lib/concurrency.js';
import { relabel, retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import { keyOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { versionsDigest } from '../../operations/kyma/rules/inputs.js';
import { kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import { manifestsShardAnnotation, skipLabelsFor } from '../../operations/kyma/rules/serving.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import { type Move, whyLeftOut } from './choose.js';

export interface Migration extends Move {
  controlPlane: KubeClient;
  /** How long nobody must write to a Kyma and its Manifests before its old writer counts as stopped. */
  settleMs: number;
  lifecycleManagerRuns: boolean;
  /** Resolves true if the Kymas' runs ended by themselves. Absent if Temporal cannot be asked. */
  endRuns?(this: void, kymas: KubeObject[]): Promise<boolean>;
}

type Labels = Record<string, string | null>;

const manager = 'pawl';
const atOnce = 8;
const mostRounds = 12;
/** A pass that applies a release, or fails, lasts longer than one that finds nothing to do. */
const busyFactor = 3;

const change = (
  client: KubeClient,
  id: KubeObject,
  labelsFor: (live: KubeObject) => Labels,
): Promise<unknown> =>
  retryOnConflict(async () => {
    const live = await client.get(id, { metadataOnly: true });
    return live && relabel(client, live, labelsFor(live), manager);
  });

const changeAll = (
  client: KubeClient,
  objects: KubeObject[],
  labelsFor: (live: KubeObject) => Labels,
): Promise<unknown> => mapLimited(objects, atOnce, (object) => change(client, object, labelsFor));

/** Each Kyma as it is now, followed by its Manifests. One that has gone has only those. */
async function familiesOf(client: KubeClient, kymas: KubeObject[]): Promise<(Kyma | Manifest)[][]> {
  const selector = { [labels.kymaName]: kymas.map(({ metadata }) => metadata.name) };
  const namespaces = [...new Set(kymas.map(({ metadata }) => metadata.namespace))];
  const lists = namespaces.map((namespace) =>
    client.list<Manifest>(kymaKinds.Manifest, { namespace, labels: selector }),
  );
  const manifests = (await Promise.all(lists)).flat();
  return mapLimited(kymas, atOnce, async (kyma) => {
    const { name, namespace } = kyma.metadata;
    const own = manifests.filter(
      ({ metadata }) => metadata.namespace === namespace && metadata.labels?.[labels.kymaName] === name,
    );
    return [(await client.get<Kyma>(kyma)) ?? [], own].flat();
  });
}

const manifestsOf = async (client: KubeClient, kymas: KubeObject[]): Promise<KubeObject[]> =>
  (await familiesOf(client, kymas)).flat().filter(({ kind }) => kind === kymaKinds.Manifest.kind);

/**
 * Lifecycle Manager never says that it has seen a skip label, so silence is the only sign that its last pass has
 * ended. Calls `then` for the Kymas as they fall silent, and resolves with those that never did.
 */
async function onceQuiet(
  { controlPlane, settleMs, lifecycleManagerRuns }: Migration,
  kymas: KubeObject[],
  prepare: (object: KubeObject) => Labels,
  then: (quiet: KubeObject[]) => Promise<unknown>,
): Promise<KubeObject[]> {
  const seen = new Map<string, { versions: string; rounds: number }>();
  let waiting = kymas;
  for (let round = 0; waiting.length > 0 && round <= mostRounds; round++) {
    if (round > 0) await sleep(settleMs);
    // A pass that was under way may have made another Manifest.
    const unprepared = (await familiesOf(controlPlane, waiting))
      .flat()
      .filter((each) => Object.keys(prepare(each)).length > 0);
    await changeAll(controlPlane, unprepared, prepare);
    const families = await familiesOf(controlPlane, waiting);
    const quiet = waiting.filter((kyma, index) => {
      const family = families[index] ?? [];
      const [versions, last] = [versionsDigest(family), seen.get(keyOf(kyma))];
      const rounds = last?.versions === versions ? last.rounds + 1 : 0;
      seen.set(keyOf(kyma), { versions, rounds });
      const isBusy = lifecycleManagerRuns && family.some(({ status }) => status?.state !== 'Ready');
      return rounds >= (isBusy ? busyFactor : 1);
    });
    if (quiet.length > 0) await then(quiet);
    waiting = waiting.filter((kyma) => !quiet.includes(kyma));
  }
  return waiting;
}

/** The last write of a move. It drops the mark of a Pawl that served the Kyma earlier, so that the next one runs. */
const finish = (
  client: KubeClient,
  kymas: KubeObject[],
  labelsFor: (live: KubeObject) => Labels,
  more?: Labels,
): Promise<unknown> =>
  mapLimited(kymas, atOnce, (kyma) =>
    retryOnConflict(async () => {
      const live = await client.get(kyma, { metadataOnly: true });
      const annotations = { [annotationKeys.converged]: null, ...more };
      const metadata = live && {
        resourceVersion: live.metadata.resourceVersion,
        labels: labelsFor(live),
        annotations,
      };
      return metadata && client.patch(kyma, { metadata }, { manager }).catch(ignoreAbsent);
    }),
  );

/** Between Pawl's own shards no wait is needed: a Kyma has one workflow, wherever it runs. */
async function withinPawl({ controlPlane, shard }: Migration, kymas: KubeObject[]): Promise<KubeObject[]> {
  await changeAll(controlPlane, await manifestsOf(controlPlane, kymas), (live) => skipLabelsFor(live, false));
  await changeAll(controlPlane, kymas, (live) => ({
    ...skipLabelsFor(live, false),
    [shardLabel]: shard || null,
  }));
  return [];
}

async function toShard(migration: Migration, kymas: KubeObject[]): Promise<KubeObject[]> {
  const { controlPlane, shard } = migration;
  const isKeptAway = (object: KubeObject): boolean => Object.keys(skipLabelsFor(object, true)).length === 0;
  const families = await familiesOf(controlPlane, kymas);
  const pawls = kymas.filter((kyma, index) => shardOf(kyma) && families[index]?.every(isKeptAway));
  await changeAll(controlPlane, pawls, () => ({ [shardLabel]: shard }));
  const theirs = kymas.filter((kyma) => !pawls.includes(kyma));
  const keepAway = (live: KubeObject): Labels => skipLabelsFor(live, true);
  // Only a running Lifecycle Manager keeps a shard from a Kyma that has its label, and the skip label would end that.
  await changeAll(controlPlane, theirs, (live) => ({ ...keepAway(live), [shardLabel]: null }));
  return onceQuiet(migration, theirs, keepAway, (quiet) =>
    // Lifecycle Manager may have made Manifests, so the shard must label them all anew.
    finish(controlPlane, quiet, () => ({ [shardLabel]: shard }), { [manifestsShardAnnotation]: null }),
  );
}

async function back(migration: Migration, kymas: KubeObject[]): Promise<KubeObject[]> {
  const { controlPlane, endRuns } = migration;
  const letBack = (live: KubeObject): Labels => ({ ...skipLabelsFor(live, false), [shardLabel]: null });
  const handOver = async (stopped: KubeObject[]): Promise<void> => {
    await changeAll(controlPlane, await manifestsOf(controlPlane, stopped), letBack);
    await finish(controlPlane, stopped, letBack, { [manifestsShardAnnotation]: lifecycleManager });
  };
  await changeAll(controlPlane, kymas, () => ({ [shardLabel]: null }));
  if (await endRuns?.(kymas)) return handOver(kymas).then(() => []);
  return onceQuiet({ ...migration, lifecycleManagerRuns: false }, kymas, () => ({}), handOver);
}

export interface Outcome {
  /** Someone kept writing to these, so they are still in transit. */
  unquiet: KubeObject[];
  /** These have been held or deleted since they were chosen. */
  leftOut: KubeObject[];
}

export async function moveBatch(migration: Migration, chosen: KubeObject[]): Promise<Outcome> {
  const read = await mapLimited(chosen, atOnce, (kyma) =>
    migration.controlPlane.get(kyma, { metadataOnly: true }),
  );
  const kymas = read.filter((kyma): kyma is KubeObject => !!kyma && !whyLeftOut(kyma, migration));
  const leftOut = chosen.filter((_, index) => !kymas.includes(read[index]!));
  const move = !migration.besideLifecycleManager ? withinPawl : migration.shard ? toShard : back;
  return { unquiet: kymas.length > 0 ? await move(migration, kymas) : [], leftOut };
}
