import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { dump } from 'js-yaml';
import type { KubeObject } from '../src/lib/kube/types.js';
import type { Cluster } from '../src/sandbox/servers/cluster.js';
import type { Stage } from './stage.js';

export const yamlOf = (objects: KubeObject[]): string =>
  objects.map((each) => dump(each, { noRefs: true, skipInvalid: true })).join('---\n');

/** Writes the file, and answers how to apply it to a cluster. kubectl keeps its cache in the stage's folder. */
export async function kubectlApplying(stage: Stage, yaml: string, ...more: string[]) {
  const file = join(stage.dir, 'kubectl.yaml');
  await writeFile(file, yaml);
  return (cluster: Cluster) =>
    promisify(execFile)(stage.binaries.kubectl, ['apply', '--server-side', '-f', file, ...more], {
      env: { HOME: stage.dir, KUBECONFIG: cluster.kubeconfigPath },
    });
}
