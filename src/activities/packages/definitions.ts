// Beside Crossplane a provider's CRDs travel as ManagedResourceDefinitions, and Crossplane makes the CRDs.
import type { WaitResult } from '../../engine/operation.js';
import { mapRefusable } from '../../lib/kube/apply/index.js';
import { listServed } from '../../lib/kube/client.js';
import { conditionOf, describe, idOf, isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { managedResourceDefinition, startsSafely } from '../../operations/packages/rules/contents.js';
import { isControlledBy } from '../../operations/packages/rules/ownership.js';
import { isMoved } from '../../operations/packages/rules/serving.js';
import type { Lineage, PackageRef } from '../../operations/packages/rules/types.js';
import { done, waitingFor } from '../runner/waits.js';
import { type PackageContext, readLineage } from './context.js';
import { presenceOf } from './crossplane.js';

interface Definition extends KubeObject {
  spec?: { state?: string; connectionDetails?: unknown; names?: { kind?: string } };
}

const crdKind = kinds.CustomResourceDefinition;

/** The field manager with which Crossplane applies a definition's CRD. */
const crdManager = 'apiextensions.crossplane.io/managed';

const isManagedResource = (crd: Definition): boolean =>
  isKind(crd, crdKind) && !/^(Cluster)?ProviderConfig(Usage)?$/.test(crd.spec?.names?.kind ?? '');

const crossplaneMakesCrds = async (context: PackageContext, { pkg }: Lineage): Promise<boolean> =>
  pkg.kind === 'Provider' &&
  isMoved(pkg) &&
  !!(await context.cluster.discover(managedResourceDefinition)) &&
  (await presenceOf(context)) !== 'absent';

/** A CRD that is in the cluster without a definition stays a plain CRD. */
export async function asDefinitions(
  context: PackageContext,
  lineage: Lineage,
  objects: Definition[],
): Promise<KubeObject[]> {
  if (!(await crossplaneMakesCrds(context, lineage))) return objects;
  const lists = [crdKind, managedResourceDefinition].map((kind) =>
    context.cluster.list(kind, { metadataOnly: true }),
  );
  const existing = new Set((await Promise.all(lists)).flat().map(keyOf));
  const state = startsSafely(lineage.revision) ? {} : { state: 'Active' };
  return objects.map((object) => {
    const definition = { ...object, ...managedResourceDefinition, spec: { ...object.spec, ...state } };
    const isPlain = existing.has(keyOf(object)) && !existing.has(keyOf(definition));
    return isManagedResource(object) && !isPlain ? definition : object;
  });
}

/** Dry-runs the CRDs that Crossplane will make, since a definition is accepted even if its CRD is not. */
export async function checkDefinitions(
  context: PackageContext,
  lineage: Lineage,
  objects: Definition[],
): Promise<void> {
  const crds = objects
    .filter((object) => isKind(object, managedResourceDefinition))
    .map(({ metadata, spec: { state: _state, connectionDetails: _details, ...spec } = {} }) => ({
      ...idOf(crdKind, metadata.name),
      spec,
    }));
  if (crds.length === 0 || !(await crossplaneMakesCrds(context, lineage))) return;
  await mapRefusable(crds, context.settings.concurrency, (crd) =>
    context.cluster.apply(crd, { manager: crdManager, dryRun: true }),
  );
}

/** A provider that starts before its CRDs exist crashes. */
export async function checkCrdsMade(
  context: PackageContext,
  ref: PackageRef,
  name: string,
): Promise<WaitResult> {
  const lineage = await readLineage(context.cluster, ref, name);
  if (!(await crossplaneMakesCrds(context, lineage))) return done;
  const pending = (await listServed<Definition>(context.cluster, managedResourceDefinition)).find((each) => {
    if (!isControlledBy(each, lineage.revision) || each.spec?.state !== 'Active') return false;
    const established = conditionOf(each, 'Established');
    return established?.status !== 'True' || established.observedGeneration !== each.metadata.generation;
  });
  return pending ? waitingFor(`Crossplane has not established the CRD of ${describe(pending)}`) : done;
}
