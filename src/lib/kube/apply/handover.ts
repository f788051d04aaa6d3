// Transfers field ownership after an apply: from kubectl to the release, and from the release to others.
import { keepMarkOf } from '../../retention.js';
import { retryOnConflict } from '../edits.js';
import type { KubeObject, ManagedFieldsEntry } from '../types.js';
import { type Path, valueAt, withValue, withValuesOf } from './fields.js';
import { isNamespace } from './kinds.js';
import {
  appliedBy,
  clientSideApply,
  difference,
  editor,
  entriesOf,
  type FieldSet,
  fieldsOf,
  overlaps,
  segmentsTo,
  setOnceHolder,
  union,
  withEntries,
  withoutFields,
} from './ownership.js';
import { ignoreRefusal } from './refusals.js';
import type { Mode, Release } from './release.js';

/**
 * Returns the managedFields entry of the client-side `kubectl apply` that created the object. An entry that
 * shares no field with the release was a later addition, and is treated like any other manager's.
 */
export function kubectlEntryOf({ options }: Release, live: KubeObject): ManagedFieldsEntry | undefined {
  const theirs = entriesOf(live).find(({ manager }) => manager === clientSideApply);
  if (!theirs || options.shared) return undefined;
  const ours = appliedBy(live, options.manager);
  return !ours || overlaps(fieldsOf(theirs), fieldsOf(ours)) ? theirs : undefined;
}

/** Moves fields out of the applier's entry, so that the entry stays the same when others write them. */
function handingOver(live: KubeObject, manager: string, paths: Path[]): KubeObject {
  const ours = appliedBy(live, manager);
  const ways = paths.map((path) => segmentsTo(fieldsOf(ours), live, path)).filter((way) => way !== undefined);
  if (!ours || ways.length === 0) return live;
  const holder = entriesOf(live).find((entry) => entry.manager === setOnceHolder);
  const moved = ways.map((way) =>
    way.reduceRight((node, segment) => ({ [segment]: node }), valueAt(fieldsOf(ours), way) as FieldSet),
  );
  return withEntries(live, [
    ...entriesOf(live).filter((entry) => entry !== ours && entry !== holder),
    { ...ours, fieldsV1: ways.reduce((fields, way) => withValue(fields, way, undefined), fieldsOf(ours)) },
    { ...ours, manager: setOnceHolder, operation: 'Update', fieldsV1: moved.reduce(union, fieldsOf(holder)) },
  ]);
}

/** Removes the fields that only kubectl set. Set-once fields stay, as does a keep label or annotation. */
function withoutFieldsOf(kubectl: ManagedFieldsEntry, live: KubeObject, setOnce: Path[]): KubeObject {
  const stripped = withoutFields(
    live,
    fieldsOf(kubectl),
    entriesOf(live)
      .filter((entry) => entry !== kubectl)
      .map(fieldsOf),
  );
  const { labels, annotations } =
    keepMarkOf(live) && !keepMarkOf(stripped) ? live.metadata : stripped.metadata;
  const kept = withValuesOf(stripped, live, setOnce);
  return { ...kept, metadata: { ...live.metadata, labels, annotations } };
}

/** Transfers ownership after an apply, and returns the resulting object. Usually it makes no request. */
export function settleOwnership(
  release: Release,
  object: KubeObject,
  reply: KubeObject,
  mode?: Mode,
): Promise<KubeObject> {
  const setOnce = release.setOnce(object);
  let attempts = 0;
  return retryOnConflict(async () => {
    const live = attempts++ === 0 ? reply : await release.client.get(object);
    if (!live) return reply;
    const handed = handingOver(live, release.options.manager, setOnce);
    const kubectl = kubectlEntryOf(release, handed);
    const staying = entriesOf(handed).filter((entry) => entry !== kubectl && entry.manager !== editor);
    if (handed === live && staying.length === entriesOf(live).length) return live;
    const ours = fieldsOf(appliedBy(handed, release.options.manager));
    const theirs = kubectl && { ...kubectl, fieldsV1: difference(fieldsOf(kubectl), ours) };
    const settled = withEntries(handed, theirs ? [...staying, theirs] : staying);
    // A namespace's labels affect other people's objects too, so kubectl's extra fields stay on it.
    if (!theirs || isNamespace(object)) return release.put(settled, mode);
    return release.put(withoutFieldsOf(theirs, settled, setOnce), mode).catch((error: unknown) => {
      ignoreRefusal(error);
      // Some fields cannot be removed, such as a claim's storage class, so change only the ownership.
      return release.put(settled, mode);
    });
  });
}
