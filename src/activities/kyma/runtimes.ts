import { accessNamespaces, accessSecretsAmong } from '../../operations/kyma/rules/access.js';
import { labels } from '../../operations/kyma/rules/names.js';
import { awayOf, restNotes } from '../../operations/kyma/rules/rest.js';
import { describe, idOf, kinds, secretText } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { ClientPool } from '../../lib/kube/pool.js';
import type { KubeClient, ListOptions, Secret } from '../../lib/kube/types.js';
import { PawlError, withContext } from '../../lib/errors.js';
import { checkOwnership, recordOwner, type Runtime } from './runtime-record.js';

export const accessMissing = ({ name }: ObjectRef): PawlError =>
  new PawlError(
    'AccessSecretMissing',
    `access secret not found: none is labelled ${labels.kymaName}=${name}`,
  );

/** `confirmed`: the Secrets that the watch cache names are read again. */
type Freshness = 'cache' | 'confirmed' | 'server';

/** The only way to a Kyma's runtime. The Secret is looked up, and the runtime's owner read, each time. */
export class Runtimes {
  /** Without a pool there are no runtimes, and the control plane stands for each. */
  constructor(
    private readonly controlPlane: KubeClient,
    private readonly pool: ClientPool | undefined,
    private readonly cached = controlPlane,
    /** Tells whether a runtime's owner exists. The cache cannot, since it may be in another shard. */
    private readonly live = controlPlane,
  ) {}

  /** Takes even a Secret's absence from the cache. */
  fromCache(): Runtimes {
    return new Runtimes(this.cached, this.pool, this.cached, this.live);
  }

  async secrets(ref: ObjectRef, from: Freshness = 'cache'): Promise<Secret[]> {
    if (!this.pool) return [];
    const [client, confirm] = [from === 'server' ? this.controlPlane : this.cached, from === 'confirmed'];
    const listed = await this.labelledFor(client, ref, { cached: {}, metadataOnly: confirm });
    const read = confirm ? await Promise.all(listed.map((id) => this.controlPlane.get<Secret>(id))) : listed;
    const labelled = read.filter(
      (each): each is Secret => each?.metadata.labels?.[labels.kymaName] === ref.name,
    );
    if (labelled.length > 0) return labelled;
    const namesake = await this.controlPlane.get<Secret>(idOf(kinds.Secret, ref.name, ref.namespace));
    const named = accessSecretsAmong(namesake ? [namesake] : [], ref);
    // Removals act on an absence, so that is never taken from the cache.
    return named.length > 0 ? named : this.labelledFor(this.controlPlane, ref, {});
  }

  /** Undefined only if there is no Secret. One that is of no use, or opens another's runtime, is an error. */
  async open(ref: ObjectRef, secrets: Secret[]): Promise<Runtime | undefined> {
    const client = this.clientFor(secrets);
    if (!client) return undefined;
    return this.pool ? checkOwnership(this.live, client, ref) : { client, standing: 'shared' };
  }

  /** For removals, which have nothing to do without a Secret, or on a runtime that was only ever another's. */
  async find(ref: ObjectRef, from: Freshness = 'server'): Promise<Runtime | undefined> {
    const runtime = await this.open(ref, await this.secrets(ref, from));
    return runtime?.standing === 'abandoned' ? undefined : runtime;
  }

  /** For reads and dry runs. */
  async require(ref: ObjectRef): Promise<Runtime> {
    const runtime = await this.open(ref, await this.secrets(ref));
    if (!runtime) throw accessMissing(ref);
    return runtime;
  }

  /** For writes: the runtime then names this Kyma as its owner. */
  claim(ref: ObjectRef): Promise<Runtime> {
    return retryOnConflict(async () => recordOwner(await this.require(ref), ref));
  }

  private clientFor([secret, ...rivals]: Secret[]): KubeClient | undefined {
    if (!this.pool) return this.controlPlane;
    if (!secret) return undefined;
    if (rivals.length > 0) {
      const names = [secret, ...rivals].map(describe).join(', ');
      throw new PawlError('InvalidKubeconfig', `more than one access secret found: ${names}`);
    }
    const away = awayOf(secret);
    if (away) throw new PawlError('RuntimeAway', restNotes[away], { retryable: false });
    const kubeconfig = secretText(secret, 'config');
    if (!kubeconfig) throw new PawlError('InvalidKubeconfig', `${describe(secret)} has no key "config"`);
    try {
      return this.pool.get(kubeconfig);
    } catch (error) {
      throw withContext(describe(secret), error);
    }
  }

  private async labelledFor(client: KubeClient, ref: ObjectRef, options: ListOptions): Promise<Secret[]> {
    const selector = { [labels.kymaName]: ref.name };
    const lists = accessNamespaces(ref).map((namespace) =>
      client.list<Secret>(kinds.Secret, { namespace, labels: selector, ...options }),
    );
    return (await Promise.all(lists)).flat();
  }
}
