import { describe, keyOf } from '../../lib/kube/objects.js';
import { restoredHealth } from '../../operations/packages/rules/conditions.js';
import { enrich, nameSome, underFinalNames } from '../../operations/packages/rules/contents.js';
import { keepRecordOf, nameKept } from '../../operations/packages/rules/kept.js';
import { annotations, hasRuntime } from '../../operations/packages/rules/names.js';
import { fingerprintOfObjects, isControlledBy } from '../../operations/packages/rules/ownership.js';
import {
  idOfReference,
  isActive,
  packageNameOf,
  sortReferences,
} from '../../operations/packages/rules/revisions.js';
import type {
  Lineage,
  ObjectReference,
  OwnershipRequest,
  OwnershipSummary,
  PackageRef,
} from '../../operations/packages/rules/types.js';
import { normalize, Refusals } from '../../lib/kube/apply/index.js';
import { annotate } from '../../lib/kube/edits.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { readWebhookServer } from './certificates.js';
import { type Claim, Claims } from './claims.js';
import { asPawl, listRevisions, type PackageContext, readLineage, updateStatus } from './context.js';
import { asDefinitions, checkDefinitions } from './definitions.js';
import { listShippable } from './holdings.js';
import { checkRuntime } from './runtime.js';

/** The revision's objects, under the names that they have in the cluster. */
export async function shippedObjects(
  context: PackageContext,
  ref: PackageRef,
  lineage: Lineage,
): Promise<KubeObject[]> {
  const { objects } = await context.images.contents(lineage.revision, ref.kind);
  return normalize(
    context.cluster,
    await asDefinitions(context, lineage, underFinalNames(objects, lineage.pkg)),
  );
}

const adoptionsIn = (claims: Claim[]): KubeObject[] =>
  claims.filter(({ decision }) => 'adopts' in decision && decision.adopts).map(({ wanted }) => wanted);

const summaryOf = (claims: Claim[]): OwnershipSummary => ({
  objects: claims.length,
  toWrite: claims.filter(({ pending }) => pending).length,
  adopted: adoptionsIn(claims).length,
});

const referencesTo = (claims: Claim[], { revision }: Lineage): ObjectReference[] =>
  sortReferences(
    claims.map(({ wanted: { apiVersion, kind, metadata }, live }) => ({
      apiVersion,
      kind,
      name: metadata.name,
      namespace: metadata.namespace,
      uid: live && isControlledBy(live, revision) ? live.metadata.uid : undefined,
    })),
  );

/**
 * Two packages that both found an object absent could each get part of the set, and block each other. Each
 * announces its claim before it checks here, so at least one of them sees the other and backs off.
 */
async function refuseIfContested(
  context: PackageContext,
  ref: PackageRef,
  objects: KubeObject[],
): Promise<void> {
  const refusals = new Refusals();
  const keys = new Set(objects.map(keyOf));
  for (const rival of await listRevisions(context.cluster, ref)) {
    if (
      packageNameOf(rival) === ref.name ||
      !isActive(rival) ||
      !rival.metadata.annotations?.[annotations.claiming]
    )
      continue;
    for (const id of (rival.status?.objectRefs ?? []).map(idOfReference)) {
      if (keys.has(keyOf(id))) refusals.add(id, `it is being claimed by ${describe(rival)}`);
    }
  }
  refusals.throwIfAny();
}

/** Emits an Event if the kept objects have changed, and returns the value for the `kept` annotation. */
async function reportKept(
  context: PackageContext,
  ref: PackageRef,
  lineage: Lineage,
  own: KubeObject[],
): Promise<string | null> {
  const kept = nameKept(await listShippable(context.cluster, ref.kind), own, lineage);
  if (kept && kept !== lineage.revision.metadata.annotations?.[annotations.kept]) {
    await context.events.normal(
      lineage.pkg,
      'ObjectsKept',
      `no longer shipped, and kept until the package is deleted: ${kept}`,
    );
  }
  return kept ?? null;
}

async function reportAdoptions(
  { cluster, events }: PackageContext,
  { revision }: Lineage,
  claims: Claim[],
): Promise<void> {
  const adopted = adoptionsIn(claims);
  if (adopted.length === 0) return;
  await annotate(cluster, revision, { [annotations.adopted]: nameSome(adopted) }, asPawl.manager);
  await events.normal(revision, 'AdoptedObjects', `now part of the package: ${nameSome(adopted)}`);
}

async function claim(
  context: PackageContext,
  ref: PackageRef,
  lineage: Lineage,
  objects: KubeObject[],
  control: boolean,
): Promise<OwnershipSummary> {
  const { cluster } = context;
  const { revision } = lineage;
  const claims = Claims.byTable(context, lineage, control);
  const annotateRevision = (values: Record<string, string | null>): Promise<unknown> =>
    annotate(cluster, revision, values, asPawl.manager);
  let assessed = await claims.assess(objects);
  try {
    // List the objects before the first write, so that they can be found even if this attempt fails.
    await updateStatus(cluster, revision, { objectRefs: referencesTo(assessed, lineage) });
    const pending = assessed.filter((each) => each.pending).map(({ wanted }) => wanted);
    if (control && pending.length > 0) {
      await annotateRevision({ [annotations.claiming]: 'true' });
      await refuseIfContested(context, ref, pending);
      // A rival may have finished between the first reading and the announcement.
      assessed = [...assessed.filter((each) => !each.pending), ...(await claims.assess(pending))];
    }
    await reportAdoptions(context, lineage, assessed);
    const written = await claims.write(assessed);
    await updateStatus(
      cluster,
      revision,
      { objectRefs: referencesTo(written, lineage) },
      restoredHealth(revision),
    );
    const lives = written.flatMap(({ live }) => live ?? []);
    await annotateRevision({
      [annotations.claiming]: null,
      [annotations.fingerprint]: control ? fingerprintOfObjects(lives, lineage) : null,
      ...(control && {
        [annotations.kept]: await reportKept(context, ref, lineage, objects),
        [annotations.shippedToKeep]: keepRecordOf(objects),
      }),
    });
    return summaryOf(written);
  } catch (error) {
    // If this fails too, the next attempt withdraws the announcement.
    await annotateRevision({ [annotations.claiming]: null }).catch(() => undefined);
    throw error;
  }
}

/** Safe to repeat: an object that already is as the revision wants it is not written again. */
export async function establishOwnership(
  context: PackageContext,
  ref: PackageRef,
  { revision, stage, control }: OwnershipRequest,
  { withRuntime = true } = {},
): Promise<OwnershipSummary> {
  const lineage = await readLineage(context.cluster, ref, revision);
  const runs = control && hasRuntime(ref);
  const server = runs ? await readWebhookServer(context, lineage) : undefined;
  const shipped = await shippedObjects(context, ref, lineage);
  const objects = control ? shipped.map((object) => enrich(object, lineage.revision.spec, server)) : shipped;
  if (stage === 'claim') return claim(context, ref, lineage, objects, control);

  const checked = await Claims.byTable(context, lineage, control).check(objects);
  const changing = checked.filter(({ pending }) => pending).map(({ wanted }) => wanted);
  if (runs) await checkDefinitions(context, lineage, changing);
  if (runs && withRuntime) await checkRuntime(context, lineage, referencesTo(checked, lineage));
  return summaryOf(checked);
}
