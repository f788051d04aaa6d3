// Which Kyma an event is for, in each version of the protocol, and whether its sender may say so.
import { annotations, kymaKinds, labels, managedBy } from '../../kyma/rules/names.js';
import { isLabelValue } from '../../../lib/kube/paths.js';
import { idOf } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject, ListOptions, Watched } from '../../../lib/kube/types.js';
import type { CertificateDescription } from '../../../lib/pki/index.js';
import type { WatchEvent } from './event.js';

export type Verdict =
  | { accepted: KubeObject }
  /** Answered with 200 all the same: the sender is not at fault, and would only try again. */
  | { dropped: string }
  | { refused: string; status: 400 | 401 }
  | { unverified: string };

export type Route = (event: WatchEvent, sender: CertificateDescription | undefined) => Promise<Verdict>;

/** By path. */
export type Routes = Pick<ReadonlyMap<string, Route>, 'get'>;

export interface RouteDeps {
  kymas: Watched<KubeObject>;
  pinDomains: boolean;
}

const maxAlternativeNames = 100;
const noCertificate = 'the request carries no readable client certificate';

function byRuntimeId(kymas: KubeObject[], sender: CertificateDescription | undefined): Verdict {
  if (!sender) return { refused: noCertificate, status: 401 };
  const { commonName } = sender;
  if (!commonName) return { refused: 'the client certificate has no common name', status: 400 };
  const [kyma, ...others] = kymas.filter(
    ({ metadata }) => metadata.labels?.[labels.runtimeId] === commonName,
  );
  if (kyma && others.length === 0) return { accepted: kyma };
  return { dropped: `${kyma ? 'more than one' : 'no'} Kyma has the runtime ID ${commonName}` };
}

function byOwner(
  kyma: KubeObject | undefined,
  sender: CertificateDescription | undefined,
  pin: boolean,
): Verdict {
  if (!pin) return kyma ? { accepted: kyma } : { dropped: 'its owner does not exist' };
  if (!sender) return { unverified: noCertificate };
  const names = [...sender.dnsNames, ...sender.uris, ...sender.ips];
  if (names.length > maxAlternativeNames) {
    return { unverified: `the client certificate has more than ${maxAlternativeNames} names` };
  }
  const domain = kyma?.metadata.annotations?.[annotations.domain];
  if (kyma && domain && names.includes(domain)) return { accepted: kyma };
  // One answer for all three causes, so that a runtime cannot find out which Kymas exist.
  return { unverified: "the client certificate does not name the domain of the event's owner" };
}

export const kymaRoutes = ({ kymas, pinDomains }: RouteDeps): Routes =>
  new Map<string, Route>([
    [`/v2/${managedBy.controlPlane}/event`, async (_event, sender) => byRuntimeId(kymas.all(), sender)],
    [
      `/v1/${managedBy.controlPlane}/event`,
      async ({ owner }, sender) => byOwner(kymas.get(owner.name, owner.namespace), sender, pinDomains),
    ],
  ]);

const isObjectName = (name: string): boolean => /^[a-z\d][a-z\d.-]{0,252}$/.test(name);

/**
 * Also takes the paths of shards. Without a mesh they share one address, so an event may be for a Kyma that is
 * not in memory here. That one is looked up, and its run moves to its shard.
 */
export function shardRoutes(
  deps: RouteDeps,
  { shard, controlPlane, namespace }: { shard: string; controlPlane: KubeClient; namespace?: string },
): Routes {
  const own = kymaRoutes(deps);
  const list = (selector: ListOptions): Promise<KubeObject[]> =>
    controlPlane.list(kymaKinds.Kyma, { namespace, metadataOnly: true, cached: {}, ...selector });
  const others: Record<string, Route> = {
    async v2(_event, sender) {
      const id = sender?.commonName;
      return byRuntimeId(
        id && isLabelValue(id) ? await list({ labels: { [labels.runtimeId]: id } }) : [],
        sender,
      );
    },
    async v1({ owner }, sender) {
      const named = isObjectName(owner.name) ? await list({ name: owner.name }) : [];
      return byOwner(
        named.find(({ metadata }) => metadata.namespace === owner.namespace),
        sender,
        deps.pinDomains,
      );
    },
  };
  return {
    get(path) {
      const [, contract, named = ''] =
        /^\/(v[12])\/(?:lifecycle-manager|pawl-([a-z\d-]{1,20}))\/event$/.exec(path) ?? [];
      if (!contract) return undefined;
      return named === shard ? own.get(`/${contract}/${managedBy.controlPlane}/event`) : others[contract];
    },
  };
}

/** A Manifest is written by its Kyma's workflow, so its events are that Kyma's. */
export function manifestRoutes({ kymas, pinDomains }: RouteDeps, controlPlane: KubeClient): Routes {
  async function kymaOf({ name, namespace }: WatchEvent['owner']): Promise<KubeObject | undefined> {
    if (!isObjectName(name) || !kymas.all().some(({ metadata }) => metadata.namespace === namespace))
      return undefined;
    const manifest = await controlPlane.get(idOf(kymaKinds.Manifest, name, namespace), {
      metadataOnly: true,
    });
    return kymas.get(manifest?.metadata.labels?.[labels.kymaName] ?? '', namespace);
  }
  const route: Route = async ({ owner }, sender) => byOwner(await kymaOf(owner), sender, pinDomains);
  return new Map([['/v1/module-manager/event', route]]);
}
