import { idOf, kinds } from '../../lib/kube/objects.js';
import { annotations } from '../../operations/shoot/rules/names.js';
import { gardenKinds } from '../../operations/shoot/rules/types.js';
import type { Kind, KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import type { Sandbox } from '../types.js';

/**
 * Annotations, on a Shoot or on its seed namespace, that make the stand-ins misbehave. Each but `pretend`
 * is a comma list of `<part>` or `<part>=<value>`. A part is an extension kind (`Worker`), one object of a
 * kind (`DNSRecord/local-external`), a control plane workload (`etcd-main`), `LoadBalancer`, or
 * `Machines`, which fail after their Worker has listed them.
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
  /** The cloud knows only this account: the part is refused unless its Secret has it under `account`. */
  account: 'sandbox.pawl.dev/account',
} as const;

export class Faults {
  constructor(
    /** Undefined once the namespace is gone. */
    readonly namespace: KubeObject | undefined,
    private readonly annotations: Record<string, string>,
  ) {}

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

const faultsOf = (object?: KubeObject): string =>
  Object.values(shootFaults)
    .map((key) => object?.metadata.annotations?.[key] ?? '')
    .join('\n');

/** Follows the faults of every shoot, for all stand-ins. */
export class FaultWatch {
  private readonly shoots: Watched<KubeObject>;
  private readonly namespaces: Watched<KubeObject>;
  private readonly listeners: ((namespace: string) => void)[] = [];

  constructor(
    private readonly client: KubeClient,
    garden: KubeClient,
    signal: AbortSignal,
  ) {
    const watch = (kind: Kind, namespacesOf: (object: KubeObject) => KubeObject[]): Watched<KubeObject> => {
      const watched = (kind === gardenKinds.Shoot ? garden : client).watch(kind, {
        signal,
        metadataOnly: true,
        changed: (object, previous) => {
          if (faultsOf(object) === faultsOf(previous)) return;
          for (const { metadata } of namespacesOf(object))
            this.listeners.forEach((tell) => tell(metadata.name));
        },
      });
      watched.synced.catch(() => {});
      return watched;
    };
    this.namespaces = watch(kinds.Namespace, (namespace) => [namespace]);
    this.shoots = watch(gardenKinds.Shoot, (shoot) =>
      this.namespaces.all().filter((namespace) => shootUidOf(namespace) === shoot.metadata.uid),
    );
  }

  /** Calls back with a seed namespace whenever its faults may have changed. */
  onChange(listener: (namespace: string) => void): void {
    this.listeners.push(listener);
  }

  /** From the Shoot itself, not from its copy in the Cluster object, so that a change counts at once. */
  async read(namespaceName: string): Promise<Faults> {
    await this.shoots.synced;
    const namespace = await this.client.get(idOf(kinds.Namespace, namespaceName), { metadataOnly: true });
    const shoot = this.shoots.all().find(({ metadata }) => metadata.uid === shootUidOf(namespace));
    return new Faults(namespace, { ...shoot?.metadata.annotations, ...namespace?.metadata.annotations });
  }
}

const shootUidOf = (namespace?: KubeObject): string | undefined =>
  namespace?.metadata.annotations?.[annotations.uid];

const watches = new WeakMap<KubeClient, FaultWatch>();

export function faultsIn({ controlPlane: { client }, seeds, signal }: Sandbox): FaultWatch {
  const watch = watches.get(client) ?? new FaultWatch(client, seeds[0].client, signal);
  watches.set(client, watch);
  return watch;
}
