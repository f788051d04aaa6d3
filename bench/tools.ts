import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { dump } from 'js-yaml';
import type { KubeObject } from '../src/lib/kube/types.js';
import type { Cluster } from '../src/sandbox/servers/cluster.js';
import type { Stage } from './stage.js';

/** Runs kubectl or helm against one cluster. They keep their caches in the stage's folder. */
export const runTool = (stage: Stage, program: string, cluster: Cluster, args: string[]) =>
  promisify(execFile)(program, args, { env: { HOME: stage.dir, KUBECONFIG: cluster.kubeconfigPath } });

export const kubectlApply = (stage: Stage, cluster: Cluster, file: string) =>
  runTool(stage, stage.binaries.kubectl, cluster, ['apply', '--server-side', '-f', file]);

export async function writeYaml(stage: Stage, name: string, documents: (KubeObject | object)[]) {
  const file = join(stage.dir, name);
  await mkdir(dirname(file), { recursive: true });
  await writeFile(
    file,
    documents.map((each) => dump(each, { noRefs: true, skipInvalid: true })).join('---\n'),
  );
  return file;
}
