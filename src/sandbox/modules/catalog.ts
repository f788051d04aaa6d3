import { withChannels } from '../../operations/kyma/rules/catalog.js';
import { controlPlaneNamespace, kymaKinds, labels, managedBy } from '../../operations/kyma/rules/names.js';
import type { ModuleReleaseMeta, ModuleTemplate } from '../../operations/kyma/rules/types.js';
import { idOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { asSandbox } from '../kubelet/types.js';
import { publishModule, type ModuleContent, type PublishedModule } from '../registry/index.js';
import { toYaml } from '../../lib/to-yaml.js';
import { sampleModule, type SampleModule, type SampleOptions } from './sample.js';

export interface ModuleOptions extends Omit<SampleOptions, 'version'> {
  /** Default `1.0.0`. */
  version?: string;
  /** The channels to point at this version; others keep theirs. Default `regular`; `[]` releases nothing. */
  channel?: string | string[];
  /** Release it as the mandatory version instead. */
  mandatory?: boolean;
  /** The content, as objects, as a change to the sample's, or as text. Default: the sample's objects. */
  objects?: KubeObject[] | ((sample: SampleModule) => KubeObject[]);
  yaml?: string | Buffer;
  /** Default: the sample's, if the content derives from it. `false` for none. */
  defaultCr?: KubeObject | false;
  /** More for the ModuleTemplate. */
  labels?: Record<string, string>;
  templateSpec?: Partial<ModuleTemplate['spec']>;
  /** How the layer is packed and pushed. */
  publish?: Partial<ModuleContent>;
}

export interface AddedModule extends PublishedModule {
  name: string;
  version: string;
  componentName: string;
  sample: SampleModule;
  template: ModuleTemplate;
}

const componentNameOf = (name: string): string => `pawl.dev/module/${name}`;

/** Points channels, or the mandatory slot, at a version that is already in the catalog. */
export async function releaseModule(
  client: KubeClient,
  { name, version = '1.0.0', channel = 'regular', mandatory }: ModuleOptions,
): Promise<void> {
  const moved = [channel].flat();
  if (moved.length === 0) return;
  const id = idOf(kymaKinds.ModuleReleaseMeta, name, controlPlaneNamespace);
  const existing = await client.get<ModuleReleaseMeta>(id);
  const channels = withChannels(existing?.spec.channels, moved, version);
  const release = mandatory ? { mandatory: { version } } : { channels };
  await client.apply(
    { ...id, spec: { moduleName: name, ocmComponentName: componentNameOf(name), ...release } },
    asSandbox,
  );
}

/** Pushes one version of a module to the registry, and enters it in the control plane's catalog. */
export async function addModule(
  client: KubeClient,
  registryUrl: string,
  options: ModuleOptions,
): Promise<AddedModule> {
  const { name, version = '1.0.0', objects, yaml, mandatory } = options;
  const sample = sampleModule({ ...options, version });
  const content = typeof objects === 'function' ? objects(sample) : (objects ?? sample.objects);
  const isSample = yaml === undefined && !Array.isArray(objects);
  const data = options.defaultCr ?? (isSample && !mandatory && sample.defaultCr);

  const componentName = componentNameOf(name);
  const manifest =
    yaml ?? content.map((object) => toYaml(object, { noRefs: true, skipInvalid: true })).join('---\n');
  const published = await publishModule(registryUrl, {
    componentName,
    version,
    manifest,
    ...options.publish,
  });

  const template = await client.apply<ModuleTemplate>(
    {
      ...kymaKinds.ModuleTemplate,
      metadata: {
        name: `${name}-${version}`,
        namespace: controlPlaneNamespace,
        labels: {
          [labels.moduleName]: name,
          [labels.managedBy]: managedBy.controlPlane,
          ...(mandatory && { [labels.mandatory]: 'true' }),
          ...options.labels,
        },
      },
      spec: {
        ...{ moduleName: name, version, mandatory, descriptor: published.descriptor },
        ...(data && { data }),
        ...options.templateSpec,
      },
    },
    asSandbox,
  );
  await releaseModule(client, options);
  return { ...published, name, version, componentName, sample, template };
}
