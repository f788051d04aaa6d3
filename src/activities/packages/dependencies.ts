import { z } from 'zod';
import { readRecord } from '../../engine/annotations.js';
import { isDeleting } from '../../lib/kube/objects.js';
import {
  checkDependencies,
  type DependencyReport,
  dependencySchema,
  type Installed,
} from '../../operations/packages/rules/dependencies.js';
import { annotations, functionRevisionKind, revisionKinds } from '../../operations/packages/rules/names.js';
import { isActive } from '../../operations/packages/rules/revisions.js';
import type { PackageRef, Revision } from '../../operations/packages/rules/types.js';
import { PawlError } from '../../lib/errors.js';
import { listServed } from '../../lib/kube/client.js';
import { type PackageContext, readLineage, updateStatus } from './context.js';

async function installedPackages({ cluster, images }: PackageContext): Promise<Installed[]> {
  const kinds = [...Object.values(revisionKinds), functionRevisionKind];
  const revisions = (await Promise.all(kinds.map((kind) => listServed<Revision>(cluster, kind)))).flat();
  return revisions
    .filter((revision) => isActive(revision) && !isDeleting(revision))
    .flatMap(({ metadata, spec: { image } }) => {
      try {
        const { tag, digest } = images.parse(image);
        return [
          {
            source: images.sourceOf(image),
            tag,
            digest: digest ?? metadata.annotations?.[annotations.digest],
          },
        ];
      } catch {
        // Another package's malformed image provides nothing, and is not this package's error.
        return [];
      }
    });
}

export async function dependenciesOf(context: PackageContext, revision: Revision): Promise<DependencyReport> {
  const declared = readRecord(revision, annotations.dependsOn, z.array(dependencySchema)) ?? [];
  const dependencies = revision.spec.skipDependencyResolution ? [] : declared;
  const installed = dependencies.length > 0 ? await installedPackages(context) : [];
  return checkDependencies(dependencies, installed, (name) => context.images.sourceOf(name));
}

export async function checkPackageDependencies(
  context: PackageContext,
  ref: PackageRef,
  name: string,
): Promise<void> {
  const { revision } = await readLineage(context.cluster, ref, name);
  const { found, installed, invalid, problems } = await dependenciesOf(context, revision);
  await updateStatus(context.cluster, revision, {
    foundDependencies: found,
    installedDependencies: installed,
    invalidDependencies: invalid,
  });
  if (problems.length > 0)
    throw new PawlError('UnmetDependency', `unmet dependencies: ${problems.join('; ')}`);
}
