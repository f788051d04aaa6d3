// Answers the resolver's questions from the cluster and the registries. It writes nothing.
import { PawlError } from '../../lib/errors.js';
import { idOf, isDeleting } from '../../lib/kube/objects.js';
import { assertCompatible, invalidPackage } from '../../operations/packages/rules/contents.js';
import { type Dependency, isDigest } from '../../operations/packages/rules/dependencies.js';
import {
  type Catalog,
  type Graph,
  type GraphNode,
  idOfNode,
  resolveGraph,
} from '../../operations/packages/rules/graph.js';
import { annotations, dnsLabel, revisionKinds } from '../../operations/packages/rules/names.js';
import { sharedSpecOf } from '../../operations/packages/rules/revisions.js';
import type { Package, PackageKind, Revision, SharedSpec } from '../../operations/packages/rules/types.js';
import {
  type Installed,
  listInstalled,
  type Reader,
  recordedDependencies,
  releaseOf,
  sourceOrText,
} from './installed.js';

type Wanted = Pick<GraphNode, 'kind' | 'name' | 'image' | 'digest'>;

/** Pulls a package that may have no revision yet. One that cannot run here must not get its dependencies. */
async function pullNode(reader: Reader, wanted: Wanted, spec: SharedSpec): Promise<GraphNode> {
  const { images, settings } = reader;
  const { kind, name, image } = wanted;
  const digest = wanted.digest ?? (await images.digestOf(image, spec));
  const revision = {
    ...idOf(revisionKinds[kind], name),
    metadata: { name, annotations: { [annotations.digest]: digest } },
    spec: { ...spec, image, revision: 0, desiredState: '' },
  };
  const { meta } = await images.contents(revision, kind);
  assertCompatible(revision, meta.spec?.crossplane?.version, settings.crossplaneVersion);
  const dependsOn = spec.skipDependencyResolution ? [] : (meta.spec?.dependsOn ?? []);
  return { ...wanted, ...releaseOf(reader, image, digest), dependsOn };
}

/** A revision that is unpacked needs no registry. */
export async function rootOf(
  reader: Reader,
  kind: PackageKind,
  pkg: Package,
  digest: string,
  revision?: Revision,
): Promise<GraphNode> {
  const wanted = { kind, name: pkg.metadata.name, image: pkg.spec.package, digest };
  const spec = sharedSpecOf(pkg);
  const dependsOn = revision && recordedDependencies({ ...revision, spec: { ...revision.spec, ...spec } });
  if (!dependsOn?.every((each) => each.kind)) return pullNode(reader, wanted, spec);
  return { ...wanted, ...releaseOf(reader, wanted.image, digest), dependsOn };
}

export function catalogOf(
  reader: Reader,
  installed: GraphNode[],
  { packagePullSecrets }: SharedSpec,
): Catalog {
  const { images } = reader;
  const repositoryOf = (dependency: Dependency): string => {
    const { host, path } = images.parse(dependency.package);
    return `${host}/${path}`;
  };
  return {
    installed,
    sourceOf: (name) => sourceOrText(reader, name),
    tagsOf: async (dependency) => images.tags(repositoryOf(dependency), { packagePullSecrets }),
    async open(dependency, version) {
      const { kind } = dependency;
      if (!kind) throw invalidPackage('the dependency is no Provider, Configuration or Function');
      const image = `${repositoryOf(dependency)}${isDigest(version) ? '@' : ':'}${version}`;
      return pullNode(
        reader,
        { kind, name: dnsLabel(images.parse(image).path), image },
        { packagePullSecrets },
      );
    },
  };
}

export const nodeOf = ({ pkg: _pkg, active: _active, dependsOn = [], ...node }: Installed): GraphNode => ({
  ...node,
  dependsOn,
});

/** Resolves the graph against the packages given, or else the cluster's. */
export async function graphOf(
  reader: Reader,
  root: GraphNode,
  spec: SharedSpec,
  given?: Installed[],
): Promise<Graph & { installed: Installed[] }> {
  if (root.dependsOn.length === 0) return { nodes: [], problems: [], installed: [] };
  const installed = (given ?? (await listInstalled(reader))).filter(
    (each) => idOfNode(each) !== idOfNode(root),
  );
  for (;;) {
    const graph = await resolveGraph(root, catalogOf(reader, installed.map(nodeOf), spec));
    const used = installed.filter((each) =>
      graph.nodes.some((node) => !node.isNew && idOfNode(node) === idOfNode(each)),
    );
    // A package that nobody has unpacked yet may close a cycle. If it cannot be pulled, its own run says so.
    const unread = used.find((each) => !each.dependsOn);
    if (!unread) {
      const going = used.filter(({ pkg }) => pkg && isDeleting(pkg));
      const problems = [...graph.problems, ...going.map((each) => `${idOfNode(each)} is being deleted`)];
      return { nodes: graph.nodes, problems, installed };
    }
    const { kind, name, image, digest, pkg } = unread;
    const pulled = await pullNode(reader, { kind, name, image, digest }, pkg ? sharedSpecOf(pkg) : {}).catch(
      (error: unknown) => {
        if (!(error instanceof PawlError)) throw error;
      },
    );
    installed[installed.indexOf(unread)] = {
      ...unread,
      digest: pulled?.digest ?? digest,
      dependsOn: pulled?.dependsOn ?? [],
    };
  }
}
