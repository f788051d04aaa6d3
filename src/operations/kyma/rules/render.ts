// Turns a module's layer into the objects that its runtime gets.
import type { KubeObject, Secret } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { PawlError } from '../../../lib/errors.js';
import { describe, isKind, kinds } from '../../../lib/kube/objects.js';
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
export const pullSecretVariable = 'SKR_IMG_PULL_SECRET';
const disclaimer =
  'DO NOT EDIT - This resource is managed by Kyma.\n' +
  'Any modifications are discarded and the resource is reverted to the original state.';

/** Only the `deployer` module may receive control plane Secrets, and only while it is restricted. */
export const injectsSecrets = (manifest: Manifest, settings: RenderSettings): boolean =>
  moduleNameOf(manifest) === injectingModule && settings.restrictedModules.includes(injectingModule);

/** Digests the inputs of `render`. `injectable` are the control plane's Secrets for `deployer`. */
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

const asksForData = (object: KubeObject): boolean =>
  isKind(object, kinds.Secret) && object.metadata.annotations?.[annotations.injectData] === 'true';

/** The names of the control plane's Secrets that rendering needs. */
export const sourceNamesOf = (
  objects: readonly KubeObject[],
  manifest: Manifest,
  settings: RenderSettings,
): string[] =>
  injectsSecrets(manifest, settings) ? objects.filter(asksForData).map(({ metadata }) => metadata.name) : [];

/** The messages are Lifecycle Manager's, because its users and tests match on them. */
function whyNoSource(name: string, source: Secret | undefined): string | undefined {
  const module = source?.metadata.labels?.[labels.moduleName];
  if (!source)
    return `failed to fetch kcp secret "${name}": failed to get secret ${name}-${controlPlaneNamespace}: Secret "${name}" not found`;
  if (!module) return `kcp source secret is missing the required ${labels.moduleName} label: secret=${name}`;
  if (module === injectingModule) return undefined;
  return `kcp source secret ${labels.moduleName} label does not match the manifest module: secret=${name} expected=${injectingModule} actual=${module}`;
}

function injectData(secret: Secret, sources: Secret[]): void {
  const { name } = secret.metadata;
  const source = sources.find(({ metadata }) => metadata.name === name);
  const cause = whyNoSource(name, source);
  if (cause) throw new PawlError('SecretMissing', `inject-data-from-kcp transform failed: ${cause}`);
  delete secret.stringData;
  secret.data = source?.data;
}

/** Lifecycle Manager localizes images and adds the pull Secret only for these kinds. */
const isAdapted = (object: KubeObject): boolean =>
  isKind(object, kinds.Deployment) || isKind(object, kinds.StatefulSet);

/** The pod that rendering adapts, if the object has one. */
export const adaptedPodOf = (object: KubeObject): PodSpec | undefined =>
  isAdapted(object)
    ? (object.spec as { template?: { spec?: PodSpec } } | undefined)?.template?.spec
    : undefined;

/** Never modifies `objects`, because cached layers are shared between Kymas. */
export function render(
  objects: readonly KubeObject[],
  manifest: Manifest,
  settings: RenderSettings,
  sources: Secret[],
): KubeObject[] {
  const { name, namespace } = manifest.metadata;
  // Applying an empty release would prune the whole module and then report Ready.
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
    const pod = adaptedPodOf(object);
    if (pod) {
      localize(
        [...(pod.containers ?? []), ...(pod.initContainers ?? [])],
        manifest.spec.localizedImages ?? [],
      );
      if (settings.pullSecret) addPullSecret(object, pod, settings.pullSecret, manifest);
    }
    if (asksForData(object) && injectsSecrets(manifest, settings)) injectData(object, sources);
    return object;
  });
}
