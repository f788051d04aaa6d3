import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { load } from 'js-yaml';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { readEnv, readFiles } from '../../../src/sandbox/kubelet/pod-inputs.js';
import { noCloud } from '../../../src/sandbox/no-cloud.js';
import { pawlBin } from '../../../src/sandbox/pawl-process.js';
import { answersOk } from '../../../src/sandbox/servers/server.js';
import type { StandIn } from '../../../src/sandbox/types.js';
import { standInPawlPod } from '../../../src/sandbox/webhook/pods.js';
import type { World } from '../../support/index.js';
import { succeeding } from './support.js';

/** Not the Kymas' namespace, so that a template which takes one for the other fails. */
export const namespace = 'pawl-system';

/** Passes the validator's Service on to the starter's process. */
export const validatorService: StandIn = {
  name: 'validator-service',
  podRunners: () => [
    {
      matches: ({ metadata }) => metadata.name === 'pawl-starter',
      start: (context) =>
        standInPawlPod.start({
          ...context,
          services: context.services.filter(({ name }) => name === 'pawl-webhook-svc'),
        }),
    },
  ],
};

/**
 * Runs a Deployment's container as a process, with its arguments, variables, files and account's token, and
 * nothing else. Its ports are moved to loopback, and its files into a folder.
 */
export async function startPod(world: World, role: string, overrides = {}) {
  const { client } = world.controlPlane;
  const deployment = await client.get(idOf(kinds.Deployment, `pawl-${role}`, namespace));
  const { serviceAccountName, containers } = deployment.spec.template.spec;
  const [{ args, ports, readinessProbe, livenessProbe }] = containers;

  const root = await mkdtemp(join(world.dir, `${role}-`));
  async function mount() {
    const files = await readFiles(client, deployment);
    for (const [path, content] of Object.entries(files)) {
      await mkdir(dirname(join(root, path)), { recursive: true });
      await writeFile(join(root, path), content);
    }
    return files;
  }
  const files = await mount();
  const kubeconfig = load(world.controlPlane.kubeconfig);
  const request = ['-n', namespace, 'create', 'token', serviceAccountName];
  kubeconfig.users[0].user = { token: await succeeding(world.kubectl(world.controlPlane, request)) };
  const env = { ...noCloud, KUBECONFIG: join(root, 'kubeconfig') };
  await writeFile(env.KUBECONFIG, JSON.stringify(kubeconfig));
  for (const [name, value] of Object.entries({ ...(await readEnv(client, deployment)), ...overrides }))
    env[name] = value in files ? join(root, value) : value;

  const moved = {};
  for (const { name, containerPort } of ports) {
    const port = ['listener', 'validator'].includes(name) ? world.ports.named(name) : world.ports.any();
    moved[name] = moved[containerPort] = `${loopback}:${await port}`;
  }
  // A port that the container does not declare is one that it must not open, and there it cannot.
  const local = (arg) => arg.replace(/(?<=-bind-address=):(\d+)$/, (_, port) => moved[port] ?? moved.probes);
  const urlOf = ({ port, path }) => `http://${moved[port]}${path}`;

  const child = startChild({
    ...{ name: role, command: process.execPath, args: [pawlBin, ...args.map(local)], env, cwd: root },
    logFile: world.logFile(root.split('/').at(-1)),
  });
  world.onStop(() => child.stop('SIGKILL'));
  const passesProbes = async () =>
    (await answersOk(urlOf(livenessProbe.httpGet))) && answersOk(urlOf(readinessProbe.httpGet));
  return {
    ...child,
    env,
    /** Writes its Secrets' files again, as a kubelet does after a change. */
    mount,
    ready: () => child.waitUntil(passesProbes, { ms: 90_000 }),
    metrics: async () => (await fetch(urlOf({ port: 'metrics', path: '/metrics' }))).text(),
  };
}
