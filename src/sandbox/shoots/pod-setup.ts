// Turns a container into a process on this machine. Only what a container runtime and the cluster's
// network would provide is replaced: paths, addresses and ports.
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { kinds } from '../../lib/kube/objects.js';
import type { Service } from '../../operations/shoot/rules/control-plane/addresses.js';
import { addressOf } from '../kubelet/pod-inputs.js';
import type { Container, PodContext } from '../kubelet/types.js';
import { flagsOf } from '../servers/server.js';

/** For a shoot whose own Service range would lead its API server off this machine. */
export const loopbackServiceRange = '127.240.0.0/16';

/** Where the pod listens. */
export interface Place {
  address: string;
  portOf(containerPort: number): number;
}

export const valueOf = (args: string[], flag: string): string | undefined =>
  args.findLast((arg) => arg.startsWith(`--${flag}=`))?.slice(flag.length + 3);

/** Plays mounts and DNS in a text: container paths lead below `root`, and Services' URLs name their address. */
async function translator(
  { client, workload }: PodContext,
  container: Container,
  root: string,
): Promise<(text: string) => string> {
  const services = await client.list<Service>(kinds.Service, { namespace: workload.metadata.namespace });
  const addresses = new Map(services.map((service) => [service.metadata.name, addressOf(service)]));
  const mounts = (container.volumeMounts ?? []).map(({ mountPath }) => mountPath);
  const isMounted = (path: string): boolean => mounts.some((mount) => `${path}/`.startsWith(`${mount}/`));
  return (text) =>
    text
      .replace(/(?<=^|[="])\/[\w./-]+/g, (path) => (isMounted(path) ? join(root, path) : path))
      .replace(/(?<=https:\/\/)[a-z][\w-]*(?=[:"])/g, (name) => {
        const address = addresses.get(name);
        // Left as it is, the name would be sent to this machine's resolver.
        if (!address) throw new Error(`there is no Service ${name} to resolve`);
        return address;
      });
}

function kubernetesOverrides(program: string, args: string[], place: Place, root: string): string[] {
  const isManager = program === 'kube-controller-manager';
  return flagsOf({
    'bind-address': place.address,
    'secure-port': place.portOf(Number(valueOf(args, 'secure-port'))),
    'service-cluster-ip-range': valueOf(args, 'service-cluster-ip-range')?.replace(
      /^(?!127\.[\d./]+$).*/,
      loopbackServiceRange,
    ),
    // Stand-in nodes send no heartbeats.
    controllers: isManager ? '-nodelifecycle' : undefined,
    'flex-volume-plugin-dir': isManager ? join(root, 'flex-volumes') : undefined,
  });
}

/** Writes the pod's files below `root`, and answers the arguments of its process. */
export async function preparePod(
  context: PodContext,
  container: Container,
  place: Place,
  root: string,
): Promise<string[]> {
  const translate = await translator(context, container, root);
  for (const [path, content] of Object.entries(context.files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), translate(content.toString()), { mode: 0o600 });
  }

  const env: Record<string, string> = { ...context.env, POD_IP: place.address };
  const args = [...(container.command ?? []).slice(1), ...(container.args ?? [])].map((arg) =>
    translate(arg.replace(/\$\((\w+)\)/g, (whole, name: string) => env[name] ?? whole)).replaceAll(
      '//0.0.0.0:',
      `//${place.address}:`,
    ),
  );
  return !container.name.startsWith('kube-')
    ? args
    : [...args, ...kubernetesOverrides(container.name, args, place, root)];
}
