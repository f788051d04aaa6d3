// An apply keeps the fields that it does not own. These remedies clear those that contradict the release.
import { isDeepStrictEqual } from 'node:util';
import type { ApiError } from '../errors.js';
import { isRecord } from '../../json.js';
import type { KubeObject } from '../types.js';
import { parsePath, type Path, valueAt, withValue, withValuesOf } from './fields.js';
import { kubectlEntryOf } from './handover.js';
import { caBundlesOf } from './left-alone.js';
import {
  appliedBy,
  editor,
  entriesOf,
  fieldsOf,
  ownersOf,
  setOnceHolder,
  union,
  withEntries,
} from './ownership.js';
import { ignoreRefusal } from './refusals.js';
import type { Mode, Release } from './release.js';
import type { Remedy } from './types.js';

const faultPattern = /[\s[](\w+(?:\.\w+|\[\d+\])+): (?:Forbidden|Invalid value|Required value)/g;
const dryRun = { dryRun: true };

/** Returns the fields that an error blames. List items go by name, because the live order may differ. */
function blamedBy(error: ApiError, object: KubeObject): Path[] {
  return [...error.message.matchAll(faultPattern)].map(([, text = '']) =>
    (parsePath(text) ?? []).map((step, index, path) => {
      const name = typeof step === 'number' && valueAt(object, [...path.slice(0, index + 1), 'name']);
      return typeof name === 'string' ? { name } : step;
    }),
  );
}

/**
 * Assumes that the blamed field is one of several alternatives, as in a strategy or a volume. `stale` are the
 * members that only the live object has, and `chosen` those with which the release picks another.
 */
function alternativesAt(
  blamed: Path,
  object: KubeObject,
  live: KubeObject,
): { stale: Path[]; chosen: Path[] } {
  const parent = blamed.slice(0, -1);
  const [wanted, present] = [valueAt(object, parent), valueAt(live, parent)];
  if (wanted === undefined && present !== undefined && parent.length > 1)
    return { stale: [parent], chosen: [] };
  if (!isRecord(wanted) || !isRecord(present)) return { stale: [], chosen: [] };
  const extra = Object.keys(present).filter((name) => wanted[name] === undefined || wanted[name] === null);
  const named = extra.filter((name) => name === blamed.at(-1));
  // Fields directly under `spec` are not alternatives to each other, so only the blamed one is stale.
  const stale = named.length > 0 || parent.length < 2 ? named : extra;
  const chosen = Object.keys(wanted).filter((name) => !(name in present) || typeof wanted[name] !== 'object');
  const pathTo = (name: string): Path => [...parent, name];
  return { stale: stale.map(pathTo), chosen: stale.length > 0 ? chosen.map(pathTo) : [] };
}

/** Whether removing a field loses nothing that someone else chose. */
async function isLeftover(release: Release, live: KubeObject, path: Path): Promise<boolean> {
  const ours = [release.options.manager, editor, setOnceHolder, kubectlEntryOf(release, live)?.manager];
  if (ownersOf(live, path).every((owner) => ours.includes(owner))) return true;
  if (caBundlesOf(live).some((bundle) => isDeepStrictEqual(bundle.slice(0, path.length), path))) return true;
  // A manager that creates an object without an apply also owns its defaults. If the server restores the same
  // value after a dry-run removal, the field was only a default.
  const result = await release.put(withValue(live, path, undefined), dryRun).catch(ignoreRefusal);
  return isDeepStrictEqual(valueAt(result, path), valueAt(live, path));
}

/** Clears a default that the release contradicts, such as `rollingUpdate` under `strategy: Recreate`. */
export async function clearLeftovers(
  release: Release,
  object: KubeObject,
  live: KubeObject,
  error: ApiError,
): Promise<Remedy | undefined> {
  const found = blamedBy(error, object).map((blamed) => alternativesAt(blamed, object, live));
  const [stale, chosen] = [found.flatMap((each) => each.stale), found.flatMap((each) => each.chosen)];
  if (stale.length === 0) return undefined;
  for (const path of stale) if (!(await isLeftover(release, live, path))) return undefined;

  // The server merges the rest of the release, and one update then writes it with the new alternative.
  const write = async (mode?: Mode): Promise<KubeObject> => {
    const merged = await release.apply(object, dryRun, (sent) =>
      withValuesOf(sent, live, [...stale, ...chosen]),
    );
    return release.put(withValuesOf(merged, object, [...stale, ...chosen]), mode);
  };
  const result = await write(dryRun).catch(ignoreRefusal);
  return result && { result, run: write };
}

/** Takes over the fields that `kubectl apply` owns, so that the next apply removes the conflicting ones. */
export async function dropKubectlFields(
  release: Release,
  object: KubeObject,
  live: KubeObject,
): Promise<Remedy | undefined> {
  const kubectl = kubectlEntryOf(release, live);
  if (!kubectl) return undefined;
  const whole = withValue(object, ['metadata', 'resourceVersion'], live.metadata.resourceVersion);
  const result = await release.put(whole, dryRun).catch(ignoreRefusal);
  const { manager } = release.options;
  const ours = appliedBy(live, manager);
  const entries = [
    ...entriesOf(live).filter((entry) => entry !== kubectl && entry !== ours),
    { ...kubectl, manager, operation: 'Apply', fieldsV1: union(fieldsOf(ours), fieldsOf(kubectl)) },
  ];
  return result && { result, run: () => release.put(withEntries(live, entries)) };
}
