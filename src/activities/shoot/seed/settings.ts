// Chooses the settings that the API server is deployed with, and keeps them in a generated Secret.
import { PawlError } from '../../../lib/errors.js';
import type { Workload } from '../../../lib/kube/health/types.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject, Secret } from '../../../lib/kube/types.js';
import { decodeText } from '../../../lib/kube/yaml.js';
import type {
  ReadSource,
  Settings,
} from '../../../operations/shoot/rules/control-plane/settings/documents.js';
import {
  apiServerSettings,
  controllerGates,
} from '../../../operations/shoot/rules/control-plane/settings/index.js';
import {
  provenSettingsKey,
  provenSettingsOf,
  settingsOf,
  whySettingsFail,
} from '../../../operations/shoot/rules/control-plane/settings/trial.js';
import { asPawl, type SeedContext } from './common.js';
import type { SecretStore } from './secret-store.js';
import type { ShootDescription, ShootNames } from './types.js';
import { readPods, readWorkload } from './workloads.js';

const secretName = 'kube-apiserver-settings';
const flagsKey = 'flags.json';

const sourcesIn =
  (garden: KubeClient, namespace: string): ReadSource =>
  async ({ kind, name, key }) => {
    const id = idOf(kinds[kind], name, namespace);
    const value = name
      ? (await garden.get<KubeObject & { data?: Record<string, string> }>(id))?.data?.[key]
      : undefined;
    return value && kind === 'Secret' ? decodeText(Buffer.from(value, 'base64')) : value;
  };

const isLeaving = ({ hibernated, deleting }: ShootDescription): boolean => hibernated || deleting;

/** Throws for a bad setting, but never keeps a shoot from hibernating or being deleted. */
export async function readSettings(
  garden: KubeClient,
  shoot: ShootDescription,
): Promise<Settings | undefined> {
  controllerGates(shoot, 'kubeControllerManager');
  controllerGates(shoot, 'kubeScheduler');
  return apiServerSettings(shoot, sourcesIn(garden, shoot.namespace)).catch((error: unknown) => {
    if (isLeaving(shoot) && error instanceof PawlError && error.errorClass === 'Misconfigured')
      return undefined;
    throw error;
  });
}

export interface ChosenSettings {
  flags: Settings['flags'];
  volumes: Record<string, string>;
  annotations: Record<string, string>;
  /** Why the settings that the spec asks for were not chosen. */
  refusal?: string;
}

export async function chooseSettings(
  { garden, seed }: SeedContext,
  shoot: ShootDescription,
  store: SecretStore,
  live: Workload | undefined,
): Promise<ChosenSettings> {
  const proven = provenSettingsOf(live);
  const provenSecret = store.named(secretName).find(({ metadata }) => metadata.name === proven);
  const canGoBack = proven === '' || !!provenSecret;
  const chosen = (secret: Secret | undefined, refusal?: string): ChosenSettings => ({
    flags: secret ? JSON.parse(Buffer.from(secret.data?.[flagsKey] ?? '', 'base64').toString()) : {},
    volumes: secret ? { settings: secret.metadata.name } : {},
    annotations: proven !== undefined && (proven || secret) ? { [provenSettingsKey]: proven } : {},
    refusal,
  });
  if (isLeaving(shoot) && canGoBack) return chosen(provenSecret);

  const settings = await readSettings(garden, shoot);
  const wanted =
    settings &&
    (await store.ensureFiles(secretName, { ...settings.files, [flagsKey]: JSON.stringify(settings.flags) }));
  const isOnTrial = live && settingsOf(live) === wanted?.metadata.name;
  const refusal = isOnTrial
    ? whySettingsFail(live, await readPods(seed, shoot, 'kube-apiserver'))
    : undefined;
  return chosen(refusal && canGoBack ? provenSecret : wanted, refusal);
}

/** Ends the trial of settings that have rolled out, so that a later outage is not blamed on them. */
export async function confirmSettings(seed: KubeClient, shoot: ShootNames): Promise<void> {
  const live = await readWorkload(seed, shoot, 'kube-apiserver');
  const proven = provenSettingsOf(live);
  if (!live || proven === undefined || proven === (live.metadata.annotations?.[provenSettingsKey] ?? ''))
    return;
  await seed.patch(live, { metadata: { annotations: { [provenSettingsKey]: proven } } }, asPawl);
}
