// Turns a module's layer into the objects that its runtime gets.
import type { KubeObject, Secret } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import { PawlError } from '../../support/errors.js';
import { describe, isKind, kinds } from '../objects.js';
import { withholdingTtl } from './jobs.js';
import { type Container, localize } from './localize.js';
import { moduleNameOf } from './manifest.js';
import { annotations, controlPlaneNamespace, labels, managedBy } from './names.js';
import type { KymaSettings } from './settings.js';
import type { Manifest } from './types.js';

interface PodSpec {
  containers?: Container[];
  initContainers?: Container[];
  imagePullSecrets?: { name: string }[];
}

type RenderSettings = Pick<KymaSettings, 'pullSecret' | 'restrictedModules'>;

export const injectingModule = 'deployer';
const pullSecretVariable = 'SKR_IMG_PULL_SECRET';
const disclaimer =
  'DO NOT EDIT - This resource is managed by Kyma.\n' +
  'Any modifications are discarded and the resource is reverted to the original state.';

/** Only this one module, and only while it is restricted, may have control plane Secrets copied out. */
export const injectsSecrets = (manifest: Manifest, settings: RenderSettings): boolean =>
  moduleNameOf(manifest) === injectingModule && settings.restrictedModules.includes(injectingModule);

/** Changes whenever rendering would. `injectable` are the control plane's Secrets for that one module. */
export function renderDigest(manifest: Manifest, settings: RenderSettings, injectable: Secret[]): string {
  const { install, localizedImages, manager, version } = manifest.spec;
  const secrets = injectsSecrets(manifest, settings)
    ? injectable.map(({ metadata }) => [metadata.name, metadata.resourceVersion])
    : undefined;
  return digestOf([install.source, localizedImages, manager, version, settings.pullSecret, secrets]);
}

function addPullSecret(workload: KubeObject, pod: PodSpec, name: string, { spec }: Manifest): void {
  if (!pod.imagePullSecrets?.some((secret) => secret.name === name)) {
    pod.imagePullSecrets = [...(pod.imagePullSecrets ?? []), { name }];
  }
  const { manager } = spec;
  const isManager =
    !manager ||
    (manager.kind === workload.kind &&
      manager.name === workload.metadata.name &&
      (!manager.namespace || manager.namespace === workload.metadata.namespace));
  for (const container of isManager ? (pod.containers ?? []) : []) {
    if (container.env?.some((variable) => variable.name === pullSecretVariable)) {
      throw new PawlError('InvalidModule', `${describe(workload)} already sets ${pullSecretVariable}`);
    }
    container.env = [...(container.env ?? []), { name: pullSecretVariable, value: name }];
  }
}

function injectData(secret: Secret, injectable: Secret[]): void {
  const { name } = secret.metadata;
  const source = injectable.find(({ metadata }) => metadata.name === name);
  if (!source) {
    const wanted = `Secret ${controlPlaneNamespace}/${name} labelled ${labels.moduleName}=${injectingModule}`;
    throw new PawlError(
      'SecretMissing',
      `${describe(secret)} takes its data from ${wanted}, which is not there`,
    );
  }
  delete secret.stringData;
  secret.data = source.data;
}

/** The kinds whose images Lifecycle Manager localizes, and gives the pull Secret. */
const isAdapted = (object: KubeObject): boolean =>
  isKind(object, kinds.Deployment) || isKind(object, kinds.StatefulSet);

/** Leaves its input alone: layers are shared between Kymas. */
export function render(
  objects: readonly KubeObject[],
  manifest: Manifest,
  settings: RenderSettings,
  injectable: Secret[],
): KubeObject[] {
  const { name, namespace } = manifest.metadata;
  // Applied, it would prune the whole module, and be Ready.
  if (objects.length === 0)
    throw new PawlError('InvalidModule', `release ${manifest.spec.version} has no objects in its manifest`);
  return objects.map((original) => {
    const object = isAdapted(original) ? structuredClone(original) : { ...withholdingTtl(original) };
    object.metadata = {
      ...object.metadata,
      labels: {
        ...object.metadata.labels,
        [labels.managedBy]: managedBy.runtime,
        [labels.component]: name,
        'app.kubernetes.io/part-of': 'Kyma',
      },
      annotations: {
        ...object.metadata.annotations,
        [annotations.ownedBy]: `${namespace}/${name}`,
        [annotations.disclaimer]: disclaimer,
      },
    };
    const pod =
      isAdapted(object) && (object.spec as { template?: { spec?: PodSpec } } | undefined)?.template?.spec;
    if (pod) {
      localize(
        [...(pod.containers ?? []), ...(pod.initContainers ?? [])],
        manifest.spec.localizedImages ?? [],
      );
      if (settings.pullSecret) addPullSecret(object, pod, settings.pullSecret, manifest);
    }
    const asksForData =
      isKind(object, kinds.Secret) && object.metadata.annotations?.[annotations.injectData] === 'true';
    if (asksForData && injectsSecrets(manifest, settings)) injectData(object, injectable);
    return object;
  });
}
