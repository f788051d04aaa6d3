// The Lock lists the active revisions. Crossplane's resolver reads it to learn which dependencies are installed.
import type { KubeObject } from '../../../lib/kube/types.js';
import type { Dependency } from './dependencies.js';

interface Typed {
  apiVersion?: string;
  kind?: string;
  /** The older spelling of `kind`. */
  type?: string | null;
}

export interface LockEntry extends Typed {
  /** The revision's. */
  name: string;
  source: string;
  version: string;
  dependencies: (Typed & { package: string; constraints: string })[];
}

export interface Lock extends KubeObject {
  packages?: LockEntry[];
}

export const kindIn = ({ kind, type }: Typed): string | undefined => kind ?? type ?? undefined;

/**
 * Puts a package's entry in place of its earlier ones. Crossplane installs whatever an entry needs and the Lock
 * lacks, comparing names as text, and resolves nothing while a source is listed twice. So only listed dependencies
 * are named, as they are listed, and a second package of one source is left out.
 */
export function withEntry(
  entries: LockEntry[],
  isOwn: (entry: LockEntry) => boolean,
  own: (Omit<LockEntry, 'dependencies'> & { dependsOn: Dependency[] }) | undefined,
  sourceOf: (name: string) => string,
): LockEntry[] {
  const others = entries.filter((entry) => !isOwn(entry));
  const listed = (name: string): LockEntry | undefined =>
    others.find(({ source }) => sourceOf(source) === sourceOf(name));
  if (!own || listed(own.source)) return others;
  const { dependsOn, ...entry } = own;
  const dependencies = dependsOn.flatMap(({ package: name, version: constraints }) => {
    const found = listed(name);
    return found
      ? { apiVersion: own.apiVersion, kind: kindIn(found), package: found.source, constraints }
      : [];
  });
  const position = entries.findIndex(isOwn);
  return others.toSpliced(position < 0 ? others.length : position, 0, { ...entry, dependencies });
}
