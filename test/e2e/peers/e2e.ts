// Sets one scenario up, and runs Lifecycle Manager's compiled test suite in it.
import { readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { asUser } from '../../support/kyma.js';
import { relayTo } from '../../support/node/relay.js';
import { publish, release, testData } from './catalog.js';
import { hosts, type Landscape, ports, startLandscape } from './landscape.js';
import { binary, type Manager, source } from './peers.js';
import type { Scenario } from './scenarios.js';
import type { Stage } from './stage.js';

const login = { username: 'reader', password: 'secret' };
const haltPort = 9999;

/** Answers the flag that leads to the registry then. */
async function lockRegistry({ controlPlane, modules }: Landscape) {
  modules.setAuth({ type: 'basic', ...login });
  const auths = { [`http://${hosts.privateRegistry}:${ports.registry}`]: login };
  const secret = {
    ...idOf(kinds.Secret, 'private-oci-reg-creds', 'kcp-system'),
    type: 'kubernetes.io/dockerconfigjson',
    data: secretData({ '.dockerconfigjson': JSON.stringify({ auths }) }),
  };
  await controlPlane.client.apply(secret, asUser);
  return `--oci-registry-cred-secret=${secret.metadata.name}`;
}

/** The suite reads files of its repository by relative paths, and calls k3d to take the runtime away. */
async function layOutSuite({ controlPlane }: Landscape, runtime) {
  const { dir, write, offer } = controlPlane;
  const script = async (name, text) =>
    controlPlane.run('chmod', ['+x', await write(name, `#!/bin/bash\n${text}\n`)]);
  await script('tests/e2e/k3d', `cat </dev/tcp/${loopback}/${haltPort}`);
  await offer(haltPort, (socket) => runtime.halt().then(() => socket.end()));
  const forget = `known=$(sed 's/ ${hosts.runtime}//' /etc/hosts); echo "$known" >/etc/hosts`;
  await script('scripts/tests/remove_skr_host_from_coredns.sh', forget);
  for (const path of ['config', 'scripts/tests/create-new-cluster-admin.sh'])
    await symlink(source('lifecycle-manager', path), join(dir, path));
  // A binary that was built without its paths looks for this file below its package's name.
  const versions = await readFile(source('lifecycle-manager', 'versions.yaml'), 'utf8');
  await write('tests/e2e/github.com/kyma-project/lifecycle-manager/versions.yaml', versions);

  await offer(9081, await controlPlane.reachService('klm-controller-manager-metrics', 'kcp-system', 8080));
  await offer(2112, async (socket) => {
    const port = await runtime.reachService('skr-webhook-metrics', 'kyma-system', 2112);
    relayTo({ host: loopback, port })(socket);
  });
  const kubeconfig = await write('skr.kubeconfig', await runtime.kubeconfigAt('0.0.0.0', ports.runtime));
  return {
    KCP_KUBECONFIG: join(dir, 'admin.kubeconfig'),
    SKR_KUBECONFIG: kubeconfig,
    KUBECONFIG: kubeconfig,
  };
}

/** Answers how many of the scenario's steps passed, and the first that failed. */
export async function runScenario(stage: Stage, manager: Manager, scenario: Scenario) {
  const landscape = await startLandscape(stage, scenario.change);
  const { controlPlane } = landscape;
  try {
    const args = [
      scenario.privateRegistry ? await lockRegistry(landscape) : landscape.registryFlag,
      ...(scenario.args ?? []),
    ];
    const fill = async () => {
      for (const version of scenario.versions ?? []) await publish(stage.programs, landscape, version, login);
      for (const spec of scenario.releases ?? []) await release(landscape, spec);
      for (const file of scenario.secrets ?? [])
        for (const secret of await testData(file)) await controlPlane.client.apply(secret, asUser);
    };
    const [runtime] = await Promise.all([landscape.startRuntime(), landscape.deploy(manager, args), fill()]);

    const reportFile = join(controlPlane.dir, 'report.json');
    const flags = {
      'ginkgo.focus': scenario.focus,
      'ginkgo.json-report': reportFile,
      'ginkgo.no-color': true,
    };
    const command = [
      '-c',
      'cd tests/e2e && PATH=$PWD:$PATH exec "$@"',
      'sh',
      binary('lifecycle-manager-e2e'),
    ];
    const env = await layOutSuite(landscape, runtime);
    await controlPlane.start(
      'e2e',
      'sh',
      [...command, ...flagsOf({ ...flags, 'ginkgo.v': true, 'ginkgo.timeout': `${scenario.minutes ?? 8}m` })],
      env,
    ).exited;
    await writeFile(join(controlPlane.dir, 'logs/manager.log'), await landscape.managerLogs().catch(String));

    const steps = JSON.parse(await readFile(reportFile, 'utf8'))[0].SpecReports;
    const failed = steps.find(({ Failure }) => Failure);
    return {
      passed: steps.filter(({ LeafNodeType, State }) => LeafNodeType === 'It' && State === 'passed').length,
      failed:
        failed &&
        `${failed.LeafNodeText}: ${failed.Failure.Location.FileName.split('/').at(-1)}:${failed.Failure.Location.LineNumber}: ${failed.Failure.Message}`,
      logs: join(controlPlane.dir, 'logs'),
    };
  } finally {
    await landscape.stop();
  }
}
