// `pawl plan` for packages: the revision that each would get, and its whole graph of dependencies.
import { estateOf, readPackage } from '../../activities/packages/context.js';
import { presenceOf } from '../../activities/packages/crossplane.js';
import { catalogOf, graphOf, nodeOf, rootOf } from '../../activities/packages/graph.js';
import { PackageImages } from '../../activities/packages/images.js';
import {
  type Installed,
  listInstalled,
  type Reader,
  releaseOf,
} from '../../activities/packages/installed.js';
import { refusalOf, resolveTarget } from '../../activities/packages/plan.js';
import type { ObjectRef } from '../../engine/operation.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { OciClient } from '../../lib/oci/client.js';
import { type Graph, idOfNode, unmetDependents } from '../../operations/packages/rules/graph.js';
import { packageRef } from '../../operations/packages/rules/names.js';
import { operationOf, revisionsOf, sharedSpecOf } from '../../operations/packages/rules/revisions.js';
import { isPaused, serves } from '../../operations/packages/rules/serving.js';
import type { Package, PackageKind, PackageRef } from '../../operations/packages/rules/types.js';
import { settingsOf } from '../../operations/packages/flags.js';
import type { Flags } from '../../process/flags/index.js';
import { noSuchObject } from '../fleet/objects.js';
import { formatTable, printable, printableJson } from '../terminal.js';

interface PackagePreview {
  package: string;
  image: string;
  operation?: string;
  revision?: string;
  /** In the order of installing. */
  dependencies: {
    package: string;
    image: string;
    action: 'install' | 'keep';
    requiredBy: Graph['nodes'][number]['requiredBy'];
  }[];
  problems: string[];
  notes: string[];
}

const refOf = ({ kind, metadata }: KubeObject): PackageRef =>
  packageRef(kind.toLowerCase() as PackageKind, metadata.name);

/** Adds what it would install to `installed`, for the packages that are planned after it. */
async function previewOne(reader: Reader, pkg: Package, installed: Installed[]): Promise<PackagePreview> {
  const ref = refOf(pkg);
  const notes = [
    ...(isPaused(pkg) ? ['it is paused'] : []),
    ...(serves(pkg, await presenceOf(reader)) ? [] : ['Pawl does not serve it; this is what Pawl would do']),
  ];
  const about = { package: idOfNode(ref), image: pkg.spec.package, dependencies: [], notes };
  const refusal = refusalOf(pkg);
  if (refusal) return { ...about, problems: [refusal.message] };
  try {
    const packageState = await estateOf(reader.cluster, ref, pkg);
    const revisions = revisionsOf(ref.name, packageState.all);
    const target = await resolveTarget(reader, packageState);
    const revision = revisions.find(({ metadata }) => metadata.name === target.revision);
    // An unpacked revision is not pulled again, but may have lost its admission.
    if (revision)
      await reader.images.admit({
        ...revision,
        spec: { ...revision.spec, ...sharedSpecOf(pkg), image: target.image },
      });
    const root = await rootOf(reader, ref.kind, pkg, target.digest, revision);
    const { nodes, problems } = await graphOf(reader, root, pkg.spec, installed);
    const dependents = unmetDependents(root, catalogOf(reader, installed.map(nodeOf), pkg.spec));
    if (problems.length === 0) installed.push(...nodes.filter(({ isNew }) => isNew));
    return {
      ...{ ...about, operation: operationOf(pkg, target, revisions), revision: target.revision, problems },
      dependencies: nodes.map((node) => ({
        ...{ package: idOfNode(node), image: node.image },
        ...{ action: node.isNew ? 'install' : 'keep', requiredBy: node.requiredBy },
      })),
      notes: [...notes, ...dependents.map((each) => `${each}, and would be unhealthy`)],
    };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return { ...about, problems: [messageOf(error)] };
  }
}

function render({
  package: id,
  image,
  operation,
  revision,
  dependencies,
  problems,
  notes,
}: PackagePreview): string {
  const rows = dependencies.map((each) =>
    [
      each.action,
      each.package,
      each.image,
      each.requiredBy.map(({ by, range }) => `${by} (${range})`).join(', '),
    ].map(printable),
  );
  return [
    printable(`${id}: ${operation ? `${operation} ${image}, as revision ${revision}` : image}`),
    ...(rows.length > 0
      ? [formatTable([['ACTION', 'DEPENDENCY', 'IMAGE', 'REQUIRED BY'], ...rows]).replace(/^/gm, '  ')]
      : []),
    ...notes.map((note) => printable(`  Note: ${note}`)),
    ...problems.map((problem) => printable(`  Refused: ${problem}`)),
  ].join('\n');
}

/** A proposed package is dry-run as an apply, so that it keeps its marks and gets its next generation. */
const asApplied = (cluster: KubeClient, object: KubeObject): Promise<Package> =>
  cluster.apply<Package>(
    { ...object, metadata: { ...object.metadata, namespace: undefined } },
    { manager: 'pawl-cli', dryRun: true },
  );

export async function planPackages(
  cluster: KubeClient,
  asked: { refs: ObjectRef[]; proposed: KubeObject[]; flags: Flags; json: boolean },
): Promise<void> {
  const { flags } = asked;
  const settings = settingsOf(flags);
  const images = new PackageImages({
    ...{ cluster, namespace: settings.namespace, defaultRegistry: flags['package-default-registry'] },
    client: new OciClient({ google: flags['enable-google-credentials'] }),
  });
  const reader = { cluster, images, settings };
  const read = async (ref: ObjectRef): Promise<Package> => {
    const pkg = await readPackage(cluster, ref as PackageRef);
    if (!pkg) throw noSuchObject(ref);
    return pkg;
  };
  const given = await Promise.all([
    ...asked.refs.map(read),
    ...asked.proposed.map((each) => asApplied(cluster, each)),
  ]);
  const packages = new Map(given.map((pkg) => [idOfNode(refOf(pkg)), pkg]));
  const installed: Installed[] = [
    ...(await listInstalled(reader)).filter((each) => !packages.has(idOfNode(each))),
    ...[...packages.values()].map((pkg) => {
      const { kind, name } = refOf(pkg);
      return { ...releaseOf(reader, pkg.spec.package), kind, name, image: pkg.spec.package, pkg };
    }),
  ];
  const previews: PackagePreview[] = [];
  for (const pkg of packages.values()) previews.push(await previewOne(reader, pkg, installed));
  console.log(asked.json ? printableJson({ packages: previews }) : previews.map(render).join('\n\n'));
  if (previews.some(({ problems }) => problems.length > 0))
    throw new PawlError('Refused', 'some of these packages cannot be installed');
}
