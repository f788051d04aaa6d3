// Publishes template-operator as Kyma's teams do, with modulectl. Our pusher stands in for the OCM command line.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import type { KubeObject } from '../../../src/lib/kube/types.js';
import { publishModule } from '../../../src/sandbox/registry/index.js';
import { toYaml } from '../../../src/lib/to-yaml.js';
import { asUser } from '../../support/kyma.js';
import type { Programs } from '../../support/node/programs.js';
import type { Landscape } from './landscape.js';
import { binary, images, kustomize, objectsIn, source } from './peers.js';

export interface Version {
  version: string;
  /** Default `template-operator`. */
  name?: string;
  workload?: 'deployment' | 'statefulset';
  /** Files among Lifecycle Manager's test data, whose objects it also ships. */
  ships?: string[];
  /** For modulectl. */
  config?: object;
  change?(parts: { workload: KubeObject; container; crd: KubeObject; defaultCr: KubeObject }): void;
}

export const testData = (name: string) =>
  objectsIn(source('lifecycle-manager', `tests/e2e/testdata/${name}.yaml`));
const componentOf = (name: string) => `kyma-project.io/module/${name}`;

export async function publish(programs: Programs, landscape: Landscape, given: Version, credentials?) {
  const { name = 'template-operator', version, workload: overlay = 'deployment', ships = [] } = given;
  const { controlPlane, modules } = landscape;
  const objects = await kustomize(programs, source('template-operator', `config/overlays/${overlay}`));
  const [defaultCr] = await objectsIn(source('template-operator', 'config/samples/default-sample-cr.yaml'));
  const workload = objects.find(({ kind }) => kind.toLowerCase() === overlay);
  const [container] = workload.spec.template.spec.containers;
  container.image = images.operator;
  const crd = objects.find(({ metadata }) => metadata.name === 'samples.operator.kyma-project.io');
  given.change?.({ workload, container, crd, defaultCr });
  for (const file of ships) objects.push(...(await testData(file)));

  const folder = `${name}-${version}`;
  const manifest = objects.map((object) => toYaml(object, { noRefs: true })).join('---\n');
  const link = 'https://modules.test/page';
  await controlPlane.write(`${folder}/manifest.yaml`, manifest);
  await controlPlane.write(`${folder}/default-cr.yaml`, toYaml(defaultCr));
  const config = {
    ...{ name: componentOf(name), version, team: 'kyma/test', manifest: 'manifest.yaml' },
    ...{
      defaultCR: 'default-cr.yaml',
      repository: link,
      documentation: link,
      icons: [{ name: 'icon', link }],
    },
    ...given.config,
  };
  const file = (base: string) => join(controlPlane.dir, folder, base);
  await controlPlane.run(binary('modulectl'), [
    ...['create', '--config-file', await controlPlane.write(`${folder}/config.yaml`, JSON.stringify(config))],
    ...['--output', file('template.yaml'), '--output-constructor-file', file('constructor.yaml')],
    ...['--module-sources-git-directory', source('template-operator')],
  ]);

  const [{ resources }] = load(await readFile(file('constructor.yaml'), 'utf8')).components;
  await publishModule(modules.url, {
    ...{ componentName: componentOf(name), version, manifest, format: 'tar', credentials },
    images: resources.flatMap(({ access }) => access?.imageReference ?? []),
  });
  const [template] = await objectsIn(file('template.yaml'));
  template.metadata.namespace = 'kcp-system';
  await controlPlane.client.apply(template, asUser);
}

/** `spec` is a ModuleReleaseMeta's, with its channels as a map. */
export function release({ controlPlane }: Landscape, { name = 'template-operator', channels, ...spec }) {
  const assigned = channels && Object.entries(channels).map(([channel, version]) => ({ channel, version }));
  return controlPlane.client.apply(
    {
      ...idOf(kymaKinds.ModuleReleaseMeta, name, 'kcp-system'),
      spec: { moduleName: name, ocmComponentName: componentOf(name), channels: assigned, ...spec },
    },
    asUser,
  );
}
