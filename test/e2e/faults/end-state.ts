import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import type { World } from '../../support/index.js';
import type { KymaUnderTest } from '../../support/kyma.js';

/** Identities, times, and digests that are keyed by an identity. */
const varying =
  /^(uid|resourceVersion|generation|observedGeneration|managedFields|.*Time(stamp)?|since|admission\..*|pawl\.dev\/(content|converged|applied-.*|catalog-fingerprint))$/;

function normalized(value, kymaName: string) {
  const text = JSON.stringify(value, (key, member) => {
    if (varying.test(key)) return undefined;
    if (key === 'finalizers') return member.toSorted();
    if (key === 'objects') return Object.keys(member).sort();
    return typeof member === 'string' && /^[[{]"?/.test(member) && /[\]}]$/.test(member)
      ? JSON.parse(member)
      : member;
  });
  return JSON.parse(text.replaceAll(kymaName, 'KYMA'));
}

/** All that a cluster and its records in the control plane hold, apart from what differs between any two. */
export async function endStateOf(world: World, { name, runtime, read }: KymaUnderTest) {
  const kinds = (await runtime.client.discoverAll()).filter(
    ({ kind }) => !['Pod', 'ReplicaSet', 'Node'].includes(kind),
  );
  const objects = (await Promise.all(kinds.map((kind) => runtime.client.list(kind)))).flat();
  const manifests = await world.controlPlane.client.list(kymaKinds.Manifest, {
    labels: { [labels.kymaName]: name },
  });
  const byName = objects.map((object) => [`${object.kind}/${object.metadata.name}`, object]);
  return normalized({ kyma: await read(), manifests, runtime: Object.fromEntries(byName) }, name);
}
