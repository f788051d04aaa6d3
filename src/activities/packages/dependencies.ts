// Installs and checks what a package depends on. Each dependency is a package with a run of its own.
import { stalePlan, type WaitResult } from '../../engine/operation.js';
import { PawlError } from '../../lib/errors.js';
import { conditionOf, holds, idOf } from '../../lib/kube/objects.js';
import { checkDependencies, type DependencyReport } from '../../operations/packages/rules/dependencies.js';
import { idOfNode } from '../../operations/packages/rules/graph.js';
import { annotations, packageKinds } from '../../operations/packages/rules/names.js';
import { isActive } from '../../operations/packages/rules/revisions.js';
import { isMoved, movedMarks } from '../../operations/packages/rules/serving.js';
import type {
  Package,
  PackageRef,
  PlannedDependency,
  Revision,
} from '../../operations/packages/rules/types.js';
import { done, waitingFor } from '../runner/waits.js';
import { asPawl, gone, type PackageContext, readLineage, readPackage, updateStatus } from './context.js';
import { graphOf, rootOf } from './graph.js';
import { type Installed, listInstalled, recordedDependencies, sourceOrText } from './installed.js';

export const unmet = (problems: string[]): PawlError =>
  new PawlError('UnmetDependency', `unmet dependencies: ${problems.join('; ')}`);

/** A dependency that Pawl created must run. Another only needs its objects, so its troubles block no upgrade. */
const isReady = ({ pkg, active }: Installed): boolean =>
  !!active &&
  (holds(active, 'RevisionHealthy') || holds(active, 'Healthy')) &&
  (!pkg?.metadata.annotations?.[annotations.requiredBy] || holds(pkg, 'Healthy') || !holds(pkg, 'Installed'));

/** The dependencies to create or wait for, in order. A revision that is at work waits only for new ones. */
export async function planDependencies(
  context: PackageContext,
  ref: PackageRef,
  pkg: Package,
  digest: string,
  revision: Revision | undefined,
): Promise<{ dependencies: PlannedDependency[]; problems: string[] }> {
  const root = await rootOf(context, ref.kind, pkg, digest, revision);
  const { nodes, problems, installed } = await graphOf(context, root, pkg.spec);
  const isAtWork =
    revision &&
    isActive(revision) &&
    (!!revision.metadata.annotations?.[annotations.fingerprint] || holds(revision, 'RevisionHealthy'));
  const ready = new Set(installed.filter((each) => isAtWork || isReady(each)).map(idOfNode));
  const dependencies = nodes
    .filter((node) => problems.length === 0 && !ready.has(idOfNode(node)))
    .map(({ kind, name, image, isNew, needs }) => ({ kind, name, image, isNew, needs }));
  return { dependencies, problems };
}

export async function createDependency(
  context: PackageContext,
  ref: PackageRef,
  { kind, name, image }: PlannedDependency,
): Promise<void> {
  const { cluster, events } = context;
  const [pkg, installed] = await Promise.all([readPackage(cluster, ref), listInstalled(context)]);
  if (!pkg) throw gone(`package ${ref.name}`);
  const found = installed.find(({ source }) => source === sourceOrText(context, image));
  if (found?.kind === kind && found.name === name && found.image === image) return;
  if (found) throw stalePlan(`${idOfNode(found)} was installed meanwhile`);
  const marks = isMoved(pkg) ? movedMarks : undefined;
  const metadata = {
    name,
    labels: marks?.labels,
    annotations: { ...marks?.annotations, [annotations.requiredBy]: idOfNode(ref) },
  };
  const spec = { package: image, packagePullSecrets: pkg.spec.packagePullSecrets };
  await context.beforeWrites();
  await cluster.create({ ...idOf(packageKinds[kind], name), metadata, spec }, asPawl);
  await events.normal(pkg, 'DependencyCreated', `${kind}/${name} installs ${image}`);
}

export async function checkDependency(
  context: PackageContext,
  dependency: PlannedDependency,
): Promise<WaitResult> {
  const id = idOfNode(dependency);
  const found = (await listInstalled(context)).find((each) => idOfNode(each) === id);
  if (!found) throw stalePlan(`${id} is gone`);
  if (isReady(found)) return done;
  const message = conditionOf(found.pkg, 'Healthy')?.message;
  return waitingFor(`${id} is not ready${message ? `: ${message}` : ''}`);
}

export async function dependenciesOf(context: PackageContext, revision: Revision): Promise<DependencyReport> {
  const dependencies = recordedDependencies(revision) ?? [];
  const installed = dependencies.length > 0 ? await listInstalled(context) : [];
  const active = installed.filter((each) => each.active);
  return checkDependencies(dependencies, active, (name) => sourceOrText(context, name));
}

export async function checkPackageDependencies(
  context: PackageContext,
  ref: PackageRef,
  name: string,
): Promise<void> {
  const { pkg, revision } = await readLineage(context.cluster, ref, name);
  const { found, installed, invalid, problems } = await dependenciesOf(context, revision);
  await updateStatus(context.cluster, revision, {
    foundDependencies: found,
    installedDependencies: installed,
    invalidDependencies: invalid,
  });
  if (found === 0) return;
  const digest = revision.metadata.annotations?.[annotations.digest] ?? '';
  const graph = await planDependencies(context, ref, pkg, digest, revision);
  if (graph.problems.length > 0) throw unmet(graph.problems);
  if (graph.dependencies.some(({ isNew }) => isNew)) throw stalePlan('a dependency has to be installed');
  if (problems.length > 0) throw unmet(problems);
}
