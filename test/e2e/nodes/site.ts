// What docs/how-to/deploy.md takes for granted: a control plane, a registry, a Temporal with TLS and a key, a checkout
// and a shell. And one runtime. Both clusters have a real node.
import { cp, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { Client, Connection } from '@temporalio/client';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { output } from '../../support/cli.js';
import { standInDocker } from '../../support/node/build.js';
import { apiPort, startNodeCluster } from '../../support/node/cluster.js';
import { pauseImage, pushBusybox, startImageRegistry } from '../../support/node/images.js';
import { nodePrograms } from '../../support/node/programs.js';
import { relayTo } from '../../support/node/relay.js';
import { startFront } from '../../support/temporal-front.js';

const publicNames = ['registry.example.com', 'temporal.example.com'];
const runtimeName = 'runtime.example.com';

/** The first block of this language in the manual's section on the chart. */
export async function fromManual(language: string) {
  const [, section] = (await readFile('docs/how-to/deploy.md', 'utf8')).split('## The Helm chart\n');
  return new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(section)[1];
}

async function copyCheckout(to: string) {
  const files = await output('git', [
    'ls-files',
    '--cached',
    '--others',
    '--exclude-standard',
    '--deduplicate',
  ]);
  for (const file of files.split('\n')) await cp(file, join(to, file));
}

async function startTemporal(machine) {
  const port = 7000;
  const server = machine.start('temporal', 'temporal', [
    'server',
    'start-dev',
    '--headless',
    `--port=${port}`,
  ]);
  const address = `${loopback}:${await machine.reach(port)}`;
  const connection = Connection.lazy({ address });
  await server.waitUntil(() => connection.workflowService.getSystemInfo({}).then(() => true));
  return { address, connection, client: new Client({ connection, namespace: 'pawl' }) };
}

export async function startSite(onStop: (cleanUp: () => unknown) => void) {
  const programs = await nodePrograms();
  const dir = await mkdtemp(join(tmpdir(), 'pawl-site-'));
  onStop(() => rm(dir, { recursive: true, force: true }));
  const registry = await startImageRegistry(programs);
  onStop(registry.stop);
  await pushBusybox(programs, registry.url, pauseImage);

  const lifetimeMs = 86_400_000;
  const authority = await createAuthority({ commonName: 'a public authority', lifetimeMs });
  const server = await issue(authority, { dnsNames: publicNames, lifetimeMs });
  const cluster = async (options) => {
    const started = await startNodeCluster(programs, { ...options, registry: registry.port });
    onStop(started.stop);
    return started;
  };
  const checkout = join(dir, 'checkout');
  const [controlPlane, runtime, docker] = await Promise.all([
    cluster({ name: 'control-plane', names: [...publicNames, runtimeName] }),
    cluster({ name: 'runtime', served: { dnsNames: [runtimeName] } }),
    standInDocker(programs, join(dir, 'bin'), registry.port, authority.certificate),
    copyCheckout(checkout),
  ]);

  const temporal = await startTemporal(controlPlane);
  onStop(() => temporal.connection.close());
  const front = await startFront(
    { ca: authority.certificate, server },
    { apiKey: 'first', target: temporal.address },
  );
  onStop(front.stop);
  await writeFile(join(checkout, 'key'), 'first\n');

  const withTls = createServer(
    { cert: server.certificate, key: server.key },
    relayTo({ host: loopback, port: registry.port }),
  );
  await controlPlane.offer(443, (socket) => withTls.emit('connection', socket));
  await controlPlane.offer(7233, Number(front.address.split(':')[1]));
  await controlPlane.offer(apiPort + 1, runtime.port);

  const env = {
    ...programs.env,
    PATH: `${join(dir, 'bin')}:${programs.env.PATH}`,
    ...{
      KUBECONFIG: controlPlane.kubeconfigPath,
      KUBECACHEDIR: dir,
      HELM_CACHE_HOME: dir,
      HELM_CONFIG_HOME: dir,
    },
    ...{ TEMPORAL_ADDRESS: temporal.address, TEMPORAL_CONFIG_FILE: join(dir, 'none.toml') },
  };
  return {
    ...{ programs, registry, docker, controlPlane, runtime, temporal, front, checkout },
    runtimeAccess: await runtime.kubeconfigAt(runtimeName, apiPort + 1),
    /** Runs commands in the checkout, as an administrator at a terminal would. */
    shell: (commands: string) => output('bash', ['-euo', 'pipefail', '-c', commands], { cwd: checkout, env }),
  };
}
