import { isDowngrade } from '../../operations/kyma/rules/resolve.js';
import type { ModuleReleaseMeta } from '../../operations/kyma/rules/types.js';
import { formatReference } from '../../lib/oci/reference.js';
import { type ClusterOptions, openControlPlane } from '../control-plane.js';
import { counted, printable } from '../terminal.js';
import { readReleased, releaseMetaOf, type Target, versionsIn } from './catalog.js';
import type { Module } from './config.js';
import { checkModule, streamOf } from './content.js';
import { credentialsIn, Publication, referenceOf } from './registry.js';

export interface PublishOptions extends ClusterOptions, Target {
  /** Only a dry run may lack it. */
  registry?: string;
  registrySecret?: string;
  dryRun?: boolean;
}

/** The standard output is for the objects alone. */
const say = (text: string): void => console.error(printable(text));
const warn = (text: string): void => say(`Warning: ${text}`);

function describeRelease(before: ModuleReleaseMeta | undefined, after: ModuleReleaseMeta): void {
  const earlier = versionsIn(before);
  const moves = [...versionsIn(after)].map(([channel, version]) => {
    const was = earlier.get(channel);
    if (was && isDowngrade(was, version))
      warn(`${channel} goes back from ${was}, but no cluster is downgraded`);
    return was === version
      ? `${channel} stays at ${version}`
      : `${channel} ${was ? `moves from ${was} to` : 'begins at'} ${version}`;
  });
  say(`Once these objects are applied, ${moves.join(', ')}.`);
}

export async function publish(module: Module, options: PublishOptions): Promise<void> {
  const { registry, registrySecret, dryRun, namespace } = options;
  if (module.team || module.security || module.securityScanEnabled)
    warn('team, security and securityScanEnabled are for scanners, and their labels are not pushed');
  const { component, template, objectCount } = await checkModule(module, warn);

  const releasing = options.channel || options.mandatory;
  const released = releasing
    ? await readReleased(() => openControlPlane(options), module, namespace)
    : undefined;
  const meta = released && releaseMetaOf(released, module, options);

  const objects = counted(objectCount, 'object');
  if (registry) {
    const reference = referenceOf(registry, component);
    const credentials = registrySecret
      ? await credentialsIn(registrySecret, openControlPlane(options), reference)
      : [];
    const publication = new Publication(registry, component, credentials);
    const where = formatReference(reference);
    if (await publication.isPublished()) say(`${where} is already published, with the same content.`);
    else if (dryRun) say(`Would push ${objects} to ${where}.`);
    else await publication.push().then(() => say(`Pushed ${objects} to ${where}.`));
  } else {
    say(`Checked ${objects}. No registry was asked whether this version is free.`);
  }

  if (meta) describeRelease(released.meta, meta);
  else say('The template alone releases nothing. Add --channel for the ModuleReleaseMeta.');
  const placed = { ...template, metadata: { ...template.metadata, namespace } };
  // The template comes first, so that no channel ever names a version that the catalog lacks.
  console.log(streamOf([placed, ...(meta ? [meta] : [])]).replace(/\n$/, ''));
}
