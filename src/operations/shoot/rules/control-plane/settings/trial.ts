// Only the API server can judge all of its settings. So new ones are on trial until a pod has served with
// them, and its Deployment remembers the last that passed.
import type { Pod, Workload } from '../../../../../lib/kube/health/types.js';
import { shortfallOf } from '../../../../../lib/kube/health/workload.js';
import { clip } from '../../../../../lib/text.js';
import { replicasOf } from '../rollout.js';

/** Names the Secret of the last settings that worked. Empty stands for no settings. */
export const provenSettingsKey = 'pawl.dev/proven-settings';

type WithVolumes = { volumes?: { name: string; secret?: { secretName: string } }[] } | undefined;

const settingsIn = (pod: unknown): string =>
  (pod as WithVolumes)?.volumes?.find(({ name }) => name === 'settings')?.secret?.secretName ?? '';

export const settingsOf = ({ spec }: Workload): string =>
  settingsIn((spec as { template?: { spec?: unknown } } | undefined)?.template?.spec);

/** Undefined if the API server has never run. */
export function provenSettingsOf(deployment: Workload | undefined): string | undefined {
  if (!deployment) return undefined;
  const own = settingsOf(deployment);
  if (replicasOf(deployment) > 0 && !shortfallOf(deployment)) return own;
  return deployment.metadata.annotations?.[provenSettingsKey] ?? (own === '' ? '' : undefined);
}

/** An error of several lines is logged between angle brackets. Its first line says enough. */
const lastWords = /^(?:Error: |.*"command failed" err=(?:<\s+)?)(.+)$/m;
const otherCauses = /etcd|deadline exceeded|address already in use/;

/** What the API server said as it exited, if it will not start with the settings that are on trial. */
export function whySettingsFail(deployment: Workload, pods: Pod[]): string | undefined {
  const own = settingsOf(deployment);
  if (own === '' || own === provenSettingsOf(deployment)) return undefined;
  const cause = pods
    .filter(({ spec }) => settingsIn(spec) === own)
    .flatMap(({ status }) => status?.containerStatuses ?? [])
    .filter(({ state }) => !state?.running)
    .map(({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.message ?? '')
    .map((log) => lastWords.exec(log)?.[1])
    .find((words) => words && !otherCauses.test(words));
  return cause && `the API server does not start with its new settings: ${clip(cause, 600)}`;
}
