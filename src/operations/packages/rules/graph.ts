// Resolves a package's dependencies. What is installed keeps its version, and the rest gets the highest that fits.
import { messageOf, PawlError } from '../../../lib/errors.js';
import { type Dependency, fits, isDigest, isRange, type Release, whyUnfit } from './dependencies.js';
import { releasesAmong } from './ranges.js';
import type { PackageKind } from './types.js';

export interface GraphNode extends Release {
  kind: PackageKind;
  name: string;
  image: string;
  dependsOn: Dependency[];
}

/** What the resolver may ask about the cluster and the registries. */
export interface Catalog {
  /** The cluster's other packages. */
  installed: GraphNode[];
  sourceOf(name: string): string;
  tagsOf(dependency: Dependency): Promise<string[]>;
  /** Reads the package at a tag or digest. */
  open(dependency: Dependency, version: string): Promise<GraphNode>;
}

export interface Requirement {
  by: GraphNode;
  dependency: Dependency;
}

export interface Graph {
  /** Without the root. Each comes after all that it needs. */
  nodes: (GraphNode & { isNew: boolean; needs: string[]; requiredBy: { by: string; range: string }[] })[];
  problems: string[];
}

interface Walk {
  order: GraphNode[];
  /** By source, from the root and the packages that are to be installed. */
  required: Map<string, Requirement[]>;
  needs: Map<GraphNode, GraphNode[]>;
  cycles: Requirement[][];
}

const mostPackages = 250;

export const idOfNode = ({ kind, name }: Pick<GraphNode, 'kind' | 'name'>): string => `${kind}/${name}`;

const shown = (node: GraphNode): string => `${idOfNode(node)} ${node.tag ?? node.digest ?? 'latest'}`;

const rangesOf = (requirements: Requirement[]): string =>
  requirements.map(({ by, dependency }) => `${dependency.version} (required by ${shown(by)})`).join(' and ');

const describeCycle = (cycle: Requirement[]): string =>
  `a cycle: ${cycle.map(({ by, dependency }) => `${shown(by)} needs ${dependency.package} ${dependency.version}`).join(', and ')}`;

class Resolver {
  /** By source: the package to install, or why there is none. */
  private readonly chosen = new Map<string, { version?: string; node?: GraphNode; problem?: string }>();
  private readonly tags = new Map<string, Promise<string[]>>();

  constructor(
    private readonly root: GraphNode,
    private readonly catalog: Catalog,
  ) {}

  /** A choice brings new ranges, which may change earlier choices. So it chooses again until nothing changes. */
  async resolve(): Promise<Graph> {
    const seen = new Set<string>();
    for (;;) {
      const walk = this.walk();
      if (walk.required.size > mostPackages)
        return { nodes: [], problems: [`it needs more than ${mostPackages} packages`] };
      const changed = await this.chooseOne(walk);
      if (!changed) return this.graphOf(walk);
      const state = JSON.stringify([...this.chosen].map(([source, { version }]) => [source, version]));
      if (seen.has(state) || seen.size > 4 * mostPackages) {
        const problem = `each choice of ${changed} changes what is asked of it, last ${rangesOf(walk.required.get(changed) ?? [])}`;
        return { nodes: [], problems: [...walk.cycles.map(describeCycle), problem] };
      }
      seen.add(state);
    }
  }

  private present(source: string): GraphNode[] {
    return [this.root, ...this.catalog.installed].filter((each) => each.source === source);
  }

  private walk(): Walk {
    const walk: Walk = { order: [], required: new Map(), needs: new Map(), cycles: [] };
    // An installed package's own run sees to what it lacks, so its edges only serve to find cycles.
    const isOurs = (node: GraphNode): boolean => !this.catalog.installed.includes(node);
    const visit = (node: GraphNode, path: Requirement[]): void => {
      const needs: GraphNode[] = [];
      walk.needs.set(node, needs);
      for (const dependency of node.dependsOn) {
        const [source, edge] = [this.catalog.sourceOf(dependency.package), { by: node, dependency }];
        if (isOurs(node)) walk.required.set(source, [...(walk.required.get(source) ?? []), edge]);
        const present = this.present(source);
        const next =
          present.find((each) => fits(each, dependency.version)) ??
          present[0] ??
          (isOurs(node) ? this.chosen.get(source)?.node : undefined);
        if (!next) continue;
        const trail = [...path, edge];
        const start = trail.findIndex(({ by }) => by === next);
        if (start < 0) needs.push(next);
        else if (trail.slice(start).some(({ by }) => isOurs(by))) walk.cycles.push(trail.slice(start));
        if (!walk.needs.has(next)) visit(next, trail);
      }
      if (node !== this.root) walk.order.push(node);
    };
    visit(this.root, []);
    return walk;
  }

  private requirementsOn(source: string, walk: Walk): Requirement[] {
    const others = this.catalog.installed.flatMap((by) =>
      by.dependsOn
        .filter((dependency) => isRange(dependency.version))
        .filter((dependency) => this.catalog.sourceOf(dependency.package) === source)
        .map((dependency) => ({ by, dependency })),
    );
    return [...(walk.required.get(source) ?? []), ...others];
  }

  private async bestVersion(source: string, requirements: Requirement[]): Promise<string | undefined> {
    const ranges = requirements.map(({ dependency }) => dependency.version);
    const pinned = ranges.find(isDigest);
    if (pinned) return ranges.every((range) => range === pinned) ? pinned : undefined;
    if (!this.tags.has(source))
      this.tags.set(source, this.catalog.tagsOf(requirements[0]!.dependency).then(releasesAmong));
    return (await this.tags.get(source))?.find((tag) => ranges.every((range) => fits({ tag }, range)));
  }

  /** Returns the first source whose version has changed. */
  private async chooseOne(walk: Walk): Promise<string | undefined> {
    for (const [source, [first]] of walk.required) {
      if (!first || this.present(source).length > 0) continue;
      const [{ dependency }, before] = [first, this.chosen.get(source)];
      const requirements = this.requirementsOn(source, walk);
      const invalid = requirements.filter((each) => !isRange(each.dependency.version));
      let version: string | undefined;
      try {
        version = invalid.length > 0 ? undefined : await this.bestVersion(source, requirements);
        if (version && version === before?.version) continue;
        const problem =
          invalid.length > 0
            ? `${dependency.package} has the invalid version range ${rangesOf(invalid)}`
            : `no version of ${dependency.package} is within ${rangesOf(requirements)}`;
        this.chosen.set(
          source,
          version ? { version, node: await this.catalog.open(dependency, version) } : { problem },
        );
      } catch (error) {
        if (!(error instanceof PawlError)) throw error;
        const problem = `${dependency.package} ${rangesOf(requirements)}: ${messageOf(error)}`;
        this.chosen.set(source, { version, problem });
      }
      if (version !== before?.version) return source;
    }
    return undefined;
  }

  private graphOf(walk: Walk): Graph {
    const conflicts = [...walk.required].flatMap(([source, requirements]) => {
      const present = this.present(source);
      if (present.length === 0) return this.chosen.get(source)?.problem ?? [];
      return requirements.flatMap(({ by, dependency }) => {
        const unfit = whyUnfit(dependency, present);
        return unfit ? `${unfit} (required by ${shown(by)})` : [];
      });
    });
    const all = [this.root, ...this.catalog.installed, ...walk.order];
    const clashes = walk.order.flatMap((node) => {
      const namesake = all.find((each) => idOfNode(each) === idOfNode(node));
      return namesake === node
        ? []
        : `${node.image} would be named ${idOfNode(node)}, as ${namesake?.image} is; install it under another name`;
    });
    const nodes = walk.order.map((node) => ({
      ...node,
      isNew: !this.catalog.installed.includes(node),
      needs: (walk.needs.get(node) ?? []).map(idOfNode),
      requiredBy: this.requirementsOn(node.source, walk).map(({ by, dependency }) => ({
        by: idOfNode(by),
        range: dependency.version,
      })),
    }));
    return { nodes, problems: [...walk.cycles.map(describeCycle), ...conflicts, ...clashes] };
  }
}

export const resolveGraph = (root: GraphNode, catalog: Catalog): Promise<Graph> =>
  new Resolver(root, catalog).resolve();

/** The installed packages that ask for another version of the root. They do not block it. */
export const unmetDependents = (root: GraphNode, catalog: Catalog): string[] =>
  catalog.installed.flatMap((by) =>
    by.dependsOn
      .filter((each) => catalog.sourceOf(each.package) === root.source && !fits(root, each.version))
      .map(({ version }) => `${shown(by)} needs ${version}`),
  );
