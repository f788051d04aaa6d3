// Leaves a package as Crossplane expects it. It runs in `pawl migrate`, so that a return needs no worker.
import { isOfPackage, isAnchored } from '../../operations/packages/rules/ownership.js';
import { givenToCrossplane } from '../../operations/packages/rules/managers.js';
import { fieldManagerOf, hasRuntime } from '../../operations/packages/rules/names.js';
import type { PackageRef } from '../../operations/packages/rules/types.js';
import { prolongCertificates } from './certificates.js';
import { type ClusterContext, readPackageState } from './context.js';
import { editMetadata, listHoldings } from './holdings.js';

/** Crossplane uninstalls by garbage collection, so the anchor goes. Safe to repeat. */
export async function handBack(context: ClusterContext, ref: PackageRef): Promise<void> {
  const packageState = await readPackageState(context.cluster, ref);
  const { pkg, anchor } = packageState;
  const { shipped, runtime } = await listHoldings(context, ref, packageState);
  if (hasRuntime(ref)) await prolongCertificates(context, pkg);
  await editMetadata(context, [...shipped, ...runtime], (live) => {
    if (!isAnchored(live, packageState)) return undefined;
    // Crossplane makes the revision a Secret's controller, which it cannot do beside another.
    const ownerReferences = live.metadata.ownerReferences?.filter(
      (owner) => owner.uid !== anchor.uid && !(live.kind === 'Secret' && isOfPackage(owner, packageState)),
    );
    return { ownerReferences, managedFields: givenToCrossplane(live, fieldManagerOf(pkg)) };
  });
}
