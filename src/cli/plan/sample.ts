// Which of the clusters that would change get a dry run.
import type { Affected, DryRun } from '../../operations/rollout/rules/preview/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { groupsOf } from '../../lib/groups.js';

export const clustersAtOnce = 8;
/** How many more clusters of a kind are tried when those chosen give no answer. */
const spareTries = 2;

/** Clusters that go from the same version to the same version get the same objects. */
const kindsOfChange = (affected: Affected[]): Affected[][] =>
  groupsOf(
    affected.filter(({ action }) => action !== 'none'),
    ({ module, action, from, to }) => [module, action, from, to],
  ).map((group) => group.sort((a, b) => Number(!!a.obstacle) - Number(!!b.obstacle)));

export async function sampleOf(
  affected: Affected[],
  size: number,
  run: (cluster: string) => Promise<DryRun>,
): Promise<DryRun[]> {
  const runs = new Map<string, DryRun>();
  const runOnce = async ({ cluster }: Affected): Promise<DryRun> => {
    const found = runs.get(cluster) ?? (await run(cluster));
    runs.set(cluster, found);
    return found;
  };
  const chosen = new Set<DryRun>();
  for (const group of size > 0 ? kindsOfChange(affected) : []) {
    const tried = await mapLimited(group.slice(0, size), clustersAtOnce, runOnce);
    for (const spare of group.slice(size, size + spareTries))
      if (tried.every(({ error }) => error)) tried.push(await runOnce(spare));
    for (const each of tried) chosen.add(each);
  }
  return [...chosen];
}
