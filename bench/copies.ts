// Grows a fleet by copying one installed cluster, which takes a tenth of the time of installing each.
import { annotationKeys, convergedOf } from '../src/engine/annotations.js';
import { mapLimited } from '../src/lib/concurrency.js';
import { idOf, kinds } from '../src/lib/kube/objects.js';
import type { KubeObject } from '../src/lib/kube/types.js';
import { digestOfCatalog, inputsDigest, versionsDigest } from '../src/operations/kyma/rules/inputs.js';
import {
  moduleFingerprintOf,
  recordAnnotation,
  recordOf,
  shortKeyOf,
  syncedIds,
} from '../src/operations/kyma/rules/inventory.js';
import {
  controlPlaneNamespace as namespace,
  kymaKinds,
  labels,
  managers,
} from '../src/operations/kyma/rules/names.js';
import { renderDigest } from '../src/operations/kyma/rules/render.js';
import type {
  Kyma,
  Manifest,
  ModuleReleaseMeta,
  ModuleTemplate,
} from '../src/operations/kyma/rules/types.js';
import { settingsOf } from '../src/operations/kyma/settings.js';
import { parseFlags } from '../src/process/flags/index.js';
import { setAccess } from '../src/sandbox/kymas.js';
import { flagsOf } from '../src/sandbox/servers/server.js';
import type { SimulatedRuntime } from '../src/sandbox/simulated/fleet.js';
import type { RunFlags } from '../src/sandbox/types.js';
import { quarterLabel } from './fleet.js';
import type { Stage } from './stage.js';

const asPawl = { manager: 'pawl' };
const asNew = {
  uid: undefined,
  resourceVersion: undefined,
  managedFields: undefined,
  creationTimestamp: undefined,
};

/** The original's watcher must be off, and Pawl stopped. A sweep that finds nothing shows that the copies are right. */
export async function copyCluster(
  stage: Stage,
  flags: RunFlags,
  original: SimulatedRuntime,
  copies: SimulatedRuntime[],
): Promise<void> {
  const { client } = stage.controlPlane;
  const settings = settingsOf(parseFlags(flagsOf({ ...stage.runFlags, ...flags })));
  const catalog = digestOfCatalog({
    metas: await client.list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta),
    templates: await client.list<ModuleTemplate>(kymaKinds.ModuleTemplate),
  });
  const kyma = (await client.get<Kyma>(idOf(kymaKinds.Kyma, original.name, namespace)))!;
  const manifests = await client.list<Manifest>(kymaKinds.Manifest, {
    labels: { [labels.kymaName]: original.name },
  });
  const texts = new WeakMap<object, string>();

  await mapLimited([...copies.entries()], 8, async ([index, { name, cluster, pawlKubeconfig }]) => {
    function renamed<T extends KubeObject>(object: T): T {
      const text = texts.get(object) ?? JSON.stringify(object);
      texts.set(object, text);
      return text.includes(original.name) ? (JSON.parse(text.replaceAll(original.name, name)) as T) : object;
    }
    async function create<T extends KubeObject>(object: T, metadata: object): Promise<T> {
      const { status, ...rest } = renamed(object);
      const created = await client.create(
        { ...rest, metadata: { ...rest.metadata, ...asNew, ...metadata } },
        { manager: managers.lifecycle },
      );
      return client.patch<T>(created, { status }, { manager: managers.lifecycle, subresource: 'status' });
    }

    cluster.copy(original.cluster, renamed);
    await setAccess(client, name, pawlKubeconfig);
    const secret = (await client.get(idOf(kinds.Secret, name, namespace), { metadataOnly: true }))!;
    const copy = await create(kyma, {
      labels: { ...renamed(kyma).metadata.labels, [quarterLabel]: String(index % 4) },
    });
    const owned = [];
    for (const source of manifests) {
      const ownerReferences = renamed(source).metadata.ownerReferences?.map((owner) => ({
        ...owner,
        uid: copy.metadata.uid,
      }));
      const manifest = await create(source, { ownerReferences });
      const digest = renderDigest(manifest, settings, []);
      const objects = Object.fromEntries(
        syncedIds(manifest).map((id) => [shortKeyOf(id), moduleFingerprintOf(cluster.get(id))]),
      );
      const record = {
        ...recordOf(source),
        uid: manifest.metadata.uid,
        checked: digest,
        applied: digest,
        objects,
      };
      owned.push(
        await client.patch(
          manifest,
          { metadata: { annotations: { [recordAnnotation]: JSON.stringify(record) } } },
          asPawl,
        ),
      );
    }
    const inputs = inputsDigest(copy, { accessSecrets: [secret], catalog, settings: settings.digest });
    const converged = JSON.stringify({ ...convergedOf(kyma), inputs, owned: versionsDigest(owned) });
    await client.patch(
      copy,
      { metadata: { annotations: { [annotationKeys.converged]: converged } } },
      asPawl,
    );
  });
}
