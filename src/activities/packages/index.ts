import type { WaitResult } from '../../engine/operation.js';
import { hasRuntime, packageRef } from '../../operations/packages/rules/names.js';
import type {
  Obstacle,
  OwnershipRequest,
  Package,
  PackageKind,
  PackagePlan,
  PackageRef,
  PlannedDependency,
  Target,
} from '../../operations/packages/rules/types.js';
import { pollUntil, pollUntilNews } from '../runner/waits.js';
import type { OperationHandler } from '../../engine/handler.js';
import { issueProviderCertificates, providerExpiries } from './certificates.js';
import { type PackageContext, readPackage } from './context.js';
import { checkCrdsMade } from './definitions.js';
import { checkDependency, checkPackageDependencies, createDependency } from './dependencies.js';
import { establishOwnership } from './establish.js';
import { protectPackage } from './holdings.js';
import { planPackage, resolvePackage } from './plan.js';
import { listPackages, probePackages } from './probe.js';
import { releaseRevisions } from './release.js';
import { repairRevision } from './repair.js';
import { reportPackage } from './report.js';
import { finalizeRevisions, pruneRevisions, recordRevision, unpackRevision } from './revisions.js';
import { applyProviderRuntime, checkProvider } from './runtime.js';
import { fenced, servedElsewhere } from './serving.js';
import { checkObstacle, releasePackage, reportObstacle, uninstallPackage } from './uninstall.js';

export interface PackageActivities {
  protectPackage(ref: PackageRef): Promise<void>;
  repairRevision(ref: PackageRef, revision: string): Promise<void>;
  resolvePackage(ref: PackageRef): Promise<string>;
  recordRevision(ref: PackageRef, target: Target): Promise<void>;
  unpackRevision(ref: PackageRef, revision: string): Promise<void>;
  createDependency(ref: PackageRef, dependency: PlannedDependency): Promise<void>;
  checkPackageDependencies(ref: PackageRef, revision: string): Promise<void>;
  issueProviderCertificates(ref: PackageRef, revision: string): Promise<void>;
  releaseRevisions(ref: PackageRef, target: Target): Promise<void>;
  applyProviderRuntime(ref: PackageRef, revision: string): Promise<string>;
  pruneRevisions(ref: PackageRef, current: string): Promise<void>;
  finalizeRevisions(ref: PackageRef, revisions: string[]): Promise<void>;
  reportObstacle(ref: PackageRef, obstacle: Obstacle): Promise<void>;
  uninstallPackage(ref: PackageRef): Promise<WaitResult>;
  releasePackage(ref: PackageRef): Promise<void>;
}

export interface PackageWaits {
  waitForDependency(dependency: PlannedDependency): Promise<WaitResult>;
  waitForCrds(ref: PackageRef, revision: string): Promise<WaitResult>;
  waitForProvider(deployment: string): Promise<WaitResult>;
  waitForPackageResources(ref: PackageRef, obstacle: Obstacle): Promise<WaitResult>;
}

export const createPackageActivities = (context: PackageContext): PackageActivities => ({
  protectPackage: (ref) => protectPackage(fenced(context, ref), ref),
  repairRevision: (ref, ...args) => repairRevision(fenced(context, ref), ref, ...args),
  resolvePackage: (ref) => resolvePackage(context, ref),
  createDependency: (ref, ...args) => createDependency(fenced(context, ref), ref, ...args),
  recordRevision: (ref, ...args) => recordRevision(fenced(context, ref), ref, ...args),
  unpackRevision: (ref, ...args) => unpackRevision(fenced(context, ref), ref, ...args),
  checkPackageDependencies: (ref, ...args) => checkPackageDependencies(fenced(context, ref), ref, ...args),
  issueProviderCertificates: (ref, ...args) => issueProviderCertificates(fenced(context, ref), ref, ...args),
  releaseRevisions: (ref, ...args) => releaseRevisions(fenced(context, ref), ref, ...args),
  applyProviderRuntime: (ref, ...args) => applyProviderRuntime(fenced(context, ref), ref, ...args),
  pruneRevisions: (ref, ...args) => pruneRevisions(fenced(context, ref), ref, ...args),
  finalizeRevisions: (ref, ...args) => finalizeRevisions(fenced(context, ref), ref, ...args),
  reportObstacle: (ref, ...args) => reportObstacle(fenced(context, ref), ref, ...args),
  uninstallPackage: (ref) => uninstallPackage(fenced(context, ref), ref),
  releasePackage: (ref) => releasePackage(fenced(context, ref), ref),
});

export const createPackageWaits = (context: PackageContext): PackageWaits => ({
  waitForDependency: (dependency) => pollUntil(() => checkDependency(context, dependency), 500, true),
  waitForCrds: (...args) => pollUntil(() => checkCrdsMade(context, ...args), 500),
  waitForProvider: (deployment) => pollUntilNews(() => checkProvider(context, deployment)),
  waitForPackageResources: (...args) => pollUntil(() => checkObstacle(context, ...args), 1000),
});

export const createPackageHandler = (
  context: PackageContext,
  kind: PackageKind,
): OperationHandler<Package, PackagePlan> => ({
  home: context.cluster,
  read: ({ name }) => readPackage(context.cluster, packageRef(kind, name)),
  servedElsewhere: async (pkg) => pkg && servedElsewhere(context, packageRef(kind, pkg.metadata.name), pkg),
  certificateExpiries: (pkg) => (hasRuntime(pkg) ? providerExpiries(context, pkg) : []),
  plan: ({ name }, pkg) => planPackage(context, packageRef(kind, name), pkg),
  report: (pkg, report) => reportPackage(context, kind, pkg, report),
  establishOwnership: ({ name }, request: OwnershipRequest) =>
    establishOwnership(fenced(context, packageRef(kind, name)), packageRef(kind, name), request),
  sweep: {
    list: () => listPackages(context, kind),
    probe: (refs) => probePackages(context, kind, refs),
  },
});
