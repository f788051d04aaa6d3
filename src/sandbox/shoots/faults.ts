import { idOf, kinds } from '../../domain/objects.js';
import { annotations } from '../../domain/shoot/names.js';
import { gardenKinds } from '../../domain/shoot/types.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';

/**
 * Annotations, on a Shoot or on its seed namespace, that make the stand-ins misbehave. Each but `pretend`
 * is a comma list of `<part>` or `<part>=<value>`. A part is an extension kind (`Worker`), one object of a
 * kind (`DNSRecord/local-external`), a control plane workload (`etcd-main`), or `LoadBalancer`.
 */
export const shootFaults = {
  /** `true`: no process is started, and a make-believe API server answers. Set it before creation. */
  pretend: 'sandbox.pawl.dev/pretend',
  /** The part fails while it is listed. An extension reports the value as its error code. */
  fail: 'sandbox.pawl.dev/fail',
  /** The same for the deletion of extension objects. */
  failDeletion: 'sandbox.pawl.dev/fail-deletion',
  /** An extension or workload takes this many seconds; without a value, for as long as it is listed. */
  slow: 'sandbox.pawl.dev/slow',
  /** An extension swallows this many of an object's triggers, or one. */
  missTrigger: 'sandbox.pawl.dev/miss-trigger',
} as const;

export class Faults {
  constructor(
    /** Undefined once the namespace is gone. */
    readonly namespace: KubeObject | undefined,
    private readonly annotations: Record<string, string>,
  ) {}

  /** Reads the Shoot itself, not its copy in the Cluster object, so that a change counts at once. */
  static async read(client: KubeClient, namespaceName: string): Promise<Faults> {
    const namespace = await client.get(idOf(kinds.Namespace, namespaceName), { metadataOnly: true });
    const own = namespace?.metadata.annotations ?? {};
    const shoots = await client.list(gardenKinds.Shoot, { metadataOnly: true });
    const shoot = shoots.find(({ metadata }) => metadata.uid === own[annotations.uid]);
    return new Faults(namespace, { ...shoot?.metadata.annotations, ...own });
  }

  get pretend(): boolean {
    return this.annotations[shootFaults.pretend] === 'true';
  }

  /** The value given for any of a part's names: empty if it is only listed, undefined if it is not. */
  of(fault: Exclude<keyof typeof shootFaults, 'pretend'>, ...names: string[]): string | undefined {
    const entries = (this.annotations[shootFaults[fault]] ?? '')
      .split(',')
      .map((entry) => entry.trim().split('='));
    const entry = entries.find(([part = '']) => names.includes(part));
    return entry && (entry[1] ?? '');
  }

  delayMs(...names: string[]): number {
    const seconds = this.of('slow', ...names);
    return seconds === '' ? Infinity : Number(seconds ?? 0) * 1000;
  }
}

/** Calls back whenever a fault may have changed. */
export function watchFaults(client: KubeClient, signal: AbortSignal, changed: () => void): void {
  const faultsOf = (object?: KubeObject): string =>
    Object.values(shootFaults)
      .map((key) => object?.metadata.annotations?.[key])
      .join('\n');
  for (const kind of [gardenKinds.Shoot, kinds.Namespace]) {
    const watched = client.watch(kind, {
      signal,
      metadataOnly: true,
      changed: (object, previous) => faultsOf(object) !== faultsOf(previous) && changed(),
    });
    watched.synced.catch(() => {});
  }
}
