// The real Crossplane, from its chart, and real packages for it.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { packageStream } from '../../../src/sandbox/packages/publish.js';
import { output } from '../../support/cli.js';
import type { NodeCluster } from '../../support/node/cluster.js';
import { pushImage } from '../../support/node/images.js';
import type { Programs } from '../../support/node/programs.js';
import { metaObject, namespace } from '../../support/packages.js';
import { binary, objectsIn, source } from './peers.js';

async function yamlFilesIn(dir: string) {
  const names = (await readdir(dir, { recursive: true })).filter((name) => name.endsWith('.yaml'));
  return names.sort().map((name) => ({ name, path: join(dir, name) }));
}

/** Crossplane shares the node's network, where the registry has the loopback address that it has for Pawl. */
export async function installCrossplane({ env }: Programs, node: NodeCluster, registryUrl: string) {
  const files = { crossplane: await readFile(binary('crossplane')), 'tmp/': '' };
  for (const folder of ['crds', 'webhookconfigurations'])
    for (const { name, path } of await yamlFilesIn(source('crossplane', `cluster/${folder}`)))
      files[`${folder}/${name}`] = await readFile(path);
  await pushImage(registryUrl, 'images.test/crossplane:peer', files, ['/crossplane']);
  const values = [
    ...['image.repository=images.test/crossplane', 'image.tag=peer'],
    ...['hostNetwork=true', 'dnsPolicy=ClusterFirstWithHostNet'],
    'extraEnvVarsCrossplane.AWS_EC2_METADATA_DISABLED=true',
  ];
  await output(
    'helm',
    [
      ...['install', 'crossplane', source('crossplane', 'cluster/charts/crossplane')],
      ...['--namespace', namespace, '--create-namespace', '--kubeconfig', node.kubeconfigPath],
      ...values.flatMap((value) => ['--set', value]),
    ],
    { env },
  );
}

/** A project's `package` folder and its binary, in one image. */
export async function pushPackage(registryUrl: string, project: string, image: string) {
  const files = await yamlFilesIn(source(project, 'package'));
  const objects = (await Promise.all(files.map(({ path }) => objectsIn(path)))).flat();
  const content = { 'package.yaml': packageStream(objects), main: await readFile(binary(project)) };
  await pushImage(registryUrl, image, content, ['/main']);
}

export const stackKind = { apiVersion: 'peers.pawl.dev/v1', kind: 'Stack' };

/** A Configuration whose Stack is Ready once its NopResource is. */
export function stackPackage(dependsOn: object[], functionName: string) {
  const definition = {
    apiVersion: 'apiextensions.crossplane.io/v2',
    kind: 'CompositeResourceDefinition',
    metadata: { name: 'stacks.peers.pawl.dev' },
    spec: {
      ...{ group: 'peers.pawl.dev', scope: 'Cluster', names: { kind: 'Stack', plural: 'stacks' } },
      versions: [
        { name: 'v1', served: true, referenceable: true, schema: { openAPIV3Schema: { type: 'object' } } },
      ],
    },
  };
  const base = {
    apiVersion: 'nop.crossplane.io/v1alpha1',
    kind: 'NopResource',
    spec: {
      forProvider: { conditionAfter: [{ time: '0s', conditionType: 'Ready', conditionStatus: 'True' }] },
    },
  };
  const input = {
    apiVersion: 'pt.fn.crossplane.io/v1beta1',
    kind: 'Resources',
    resources: [{ name: 'nop', base }],
  };
  const composition = {
    apiVersion: 'apiextensions.crossplane.io/v1',
    kind: 'Composition',
    metadata: { name: 'stacks' },
    spec: {
      ...{ compositeTypeRef: stackKind, mode: 'Pipeline' },
      pipeline: [{ step: 'compose', functionRef: { name: functionName }, input }],
    },
  };
  return packageStream([metaObject('Configuration', 'stacks', { dependsOn }), definition, composition]);
}
