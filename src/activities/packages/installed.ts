// What the cluster has of every kind of package, whoever serves it.
import { z } from 'zod';
import { readRecord } from '../../engine/annotations.js';
import { PawlError } from '../../lib/errors.js';
import { listServed } from '../../lib/kube/client.js';
import { isDeleting } from '../../lib/kube/objects.js';
import {
  type Dependency,
  dependencySchema,
  type Release,
} from '../../operations/packages/rules/dependencies.js';
import { kindIn, type Lock } from '../../operations/packages/rules/lock.js';
import {
  annotations,
  lockId,
  packageKindNames,
  packageKinds,
  revisionKinds,
} from '../../operations/packages/rules/names.js';
import { isActive, packageNameOf } from '../../operations/packages/rules/revisions.js';
import type { Package, PackageKind, Revision } from '../../operations/packages/rules/types.js';
import type { PackageContext } from './context.js';

export type Reader = Pick<PackageContext, 'cluster' | 'images' | 'settings'>;

/** A package, or an active revision that has outlived its package. */
export interface Installed extends Release {
  kind: PackageKind;
  name: string;
  /** That of the active revision, if there is one. */
  image: string;
  pkg?: Package;
  active?: Revision;
  /** Undefined until someone has unpacked it. */
  dependsOn?: Dependency[];
}

export const recordedDependencies = (revision: Revision): Dependency[] | undefined =>
  revision.spec.skipDependencyResolution
    ? []
    : readRecord(revision, annotations.dependsOn, z.array(dependencySchema));

/** A malformed name matches nothing but itself. Its own package reports it. */
export function sourceOrText({ images }: Pick<Reader, 'images'>, name: string): string {
  try {
    return images.sourceOf(name);
  } catch (error) {
    if (error instanceof PawlError) return name;
    throw error;
  }
}

export function releaseOf({ images }: Reader, image: string, known?: string): Release {
  const { tag, digest = known } = images.parse(image);
  return { source: images.sourceOf(image), tag, digest };
}

function dependenciesIn(
  lock: Lock | undefined,
  kind: PackageKind,
  revision: Revision,
): Dependency[] | undefined {
  const entry = lock?.packages?.find(
    (each) => each.name === revision.metadata.name && kindIn(each) === packageKinds[kind].kind,
  );
  return entry?.dependencies.map((each) => ({ package: each.package, version: each.constraints }));
}

export async function listInstalled(reader: Reader): Promise<Installed[]> {
  const { cluster } = reader;
  const lock = await cluster.get<Lock>(lockId);
  const ofKind = async (kind: PackageKind): Promise<Installed[]> => {
    const [packages, revisions] = await Promise.all([
      listServed<Package>(cluster, packageKinds[kind]),
      listServed<Revision>(cluster, revisionKinds[kind]),
    ]);
    const actives = revisions.filter((each) => isActive(each) && !isDeleting(each));
    const names = [...packages.map(({ metadata }) => metadata.name), ...actives.map(packageNameOf)];
    return [...new Set(names)].flatMap((name) => {
      const pkg = packages.find(({ metadata }) => metadata.name === name);
      const active = actives.find((each) => packageNameOf(each) === name);
      const image = active?.spec.image ?? pkg?.spec.package ?? '';
      const dependsOn = active && (recordedDependencies(active) ?? dependenciesIn(lock, kind, active));
      try {
        const release = releaseOf(reader, image, active?.metadata.annotations?.[annotations.digest]);
        return { ...release, kind, name: name ?? '', image, pkg, active, dependsOn };
      } catch {
        // Another package's malformed image provides nothing, and is not this package's error.
        return [];
      }
    });
  };
  return (await Promise.all(packageKindNames.map(ofKind))).flat();
}
