import type { Command } from 'commander';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { PawlError, withContext } from '../lib/errors.js';
import { annotate } from '../lib/kube/edits.js';
import { isDeleting } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { installedRevision } from '../operations/kyma/rules/installed.js';
import { moduleNameOf } from '../operations/kyma/rules/manifest.js';
import { type ModulePin, modulePinOf, modulePinsOn, pinKey } from '../operations/kyma/rules/module-pins.js';
import { kymaKinds, labels } from '../operations/kyma/rules/names.js';
import type { Kyma, Manifest } from '../operations/kyma/rules/types.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { findObject, listObjects, noSuchObject, type Stored } from './fleet/objects.js';
import { ago, orDash } from './fleet/render.js';
import { assertNotLifecycleManagers } from './fleet/servers.js';
import { reasonOption } from './freeze.js';
import { callerName } from './identity.js';
import { objectHelp, takeObject } from './object-name.js';
import { outputOption, type OutputOptions } from './output.js';
import { aFewOf, formatTable, printable, printableJson } from './terminal.js';

interface PinOptions extends ClusterOptions, OutputOptions {
  reason?: string;
}

type PinRow = ModulePin & { kyma: string; module: string };

export async function requireKyma(client: KubeClient, ref: ObjectRef): Promise<Kyma> {
  const kyma = await findObject(client, ref);
  if (!kyma) throw noSuchObject(ref);
  return kyma as Kyma;
}

/** The revision of each module that is installed and not on its way out. */
async function installedOn(client: KubeClient, { metadata, status }: Kyma): Promise<Map<string, string>> {
  const options = { namespace: metadata.namespace, labels: { [labels.kymaName]: metadata.name } };
  const manifests = await client.list<Manifest>(kymaKinds.Manifest, options);
  return new Map(
    manifests.flatMap((manifest) => {
      const module = moduleNameOf(manifest);
      const revision = installedRevision(
        manifest,
        status?.modules?.find(({ name }) => name === module),
      );
      return revision && !isDeleting(manifest) ? [[module, revision] as const] : [];
    }),
  );
}

async function pin(client: KubeClient, ref: ObjectRef, module: string, reason?: string): Promise<PinRow> {
  const [name, kyma] = [workflowIdOf(ref), await requireKyma(client, ref)];
  await assertNotLifecycleManagers(client, kyma, 'which ignores a pin');
  const installed = await installedOn(client, kyma);
  if (!installed.has(module)) {
    const others =
      installed.size > 0 ? `It has ${aFewOf([...installed.keys()].sort(), 20)}` : 'It has no modules';
    throw new PawlError('NotFound', `${name} has no installed module "${module}" to pin. ${others}`);
  }
  const earlier = modulePinOf(kyma, module);
  // An earlier pin keeps its age, and its author unless this one gives a reason.
  const author =
    earlier?.by && !reason ? earlier : { by: await callerName(() => Promise.resolve(client)), reason };
  const store = async (version: string | undefined): Promise<PinRow> => {
    const stored = { ...author, version, since: earlier?.since ?? new Date().toISOString() };
    if (!(await annotate(client, kyma, { [pinKey(module)]: JSON.stringify(stored) }, 'pawl-cli')))
      throw noSuchObject(ref);
    return { kyma: name, module, ...stored };
  };
  const row = await store(installed.get(module));
  // An upgrade that began meanwhile is not undone, so the pin names its version.
  const latest = (await installedOn(client, kyma)).get(module) ?? row.version;
  return latest === row.version ? row : store(latest);
}

async function readPins(client: KubeClient, ref: ObjectRef | undefined): Promise<PinRow[]> {
  const { stored, failures }: { stored: Stored[]; failures: unknown[] } = ref
    ? { stored: [{ ref, object: await requireKyma(client, ref) }], failures: [] }
    : await listObjects(client, ['kyma'], () => Promise.resolve(true), { metadataOnly: true });
  if (failures.length > 0) throw withContext('listing Kymas', failures[0]);
  return stored.flatMap((each) =>
    modulePinsOn(each.object).map((found) => ({ kyma: workflowIdOf(each.ref), ...found })),
  );
}

const renderPins = (rows: PinRow[], now: number): string =>
  formatTable([
    ['KYMA', 'MODULE', 'VERSION', 'SINCE', 'BY', 'REASON'],
    ...rows.map(({ kyma, module, version, since, by, reason }) =>
      orDash([kyma, module, version, ago(since, now), by, reason]),
    ),
  ]);

export function define(command: Command): void {
  takeObject(command, '[kyma]', objectHelp, ['kyma'])
    .argument('[module]', 'an installed module; without it, the pins are listed')
    .addOption(reasonOption())
    .addOption(outputOption())
    .addOption(kubeconfigOption())
    .action(async (ref: ObjectRef | undefined, module: string | undefined, options: PinOptions) => {
      if (module === undefined && options.reason !== undefined)
        command.error('error: name the Kyma and the module to pin');
      const [client, asJson] = [openControlPlane(options), options.output === 'json'];
      if (!ref || module === undefined) {
        const rows = await readPins(client, ref);
        if (asJson) return console.log(printableJson(rows));
        return console.log(rows.length > 0 ? renderPins(rows, Date.now()) : 'No module is pinned.');
      }
      const row = await pin(client, ref, module, options.reason || undefined);
      const done = `${module} stays at ${row.version} on ${row.kyma} until you run: pawl unpin ${row.kyma} ${module}`;
      console.log(asJson ? printableJson(row) : printable(done));
    });
}
