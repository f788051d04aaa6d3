import type { WaitResult } from '../../engine/operation.js';
import { packageRef } from '../../operations/packages/rules/names.js';
import type {
  Obstacle,
  OwnershipRequest,
  Package,
  PackageKind,
  PackagePlan,
  PackageRef,
  Target,
} from '../../operations/packages/rules/types.js';
import { pollUntil, pollUntilNews } from '../runner/waits.js';
import type { OperationHandler } from '../../engine/handler.js';
import { issueProviderCertificates, providerExpiries } from './certificates.js';
import { type PackageContext, readPackageState, readPackage } from './context.js';
import { checkPackageDependencies } from './dependencies.js';
import { establishOwnership } from './establish.js';
import { protectPackage } from './holdings.js';
import { planPackage, resolveTarget } from './plan.js';
import { listPackages, probePackages } from './probe.js';
import { releaseRevisions } from './release.js';
import { repairRevision } from './repair.js';
import { reportPackage } from './report.js';
import { finalizeRevisions, pruneRevisions, recordRevision, unpackRevision } from './revisions.js';
import { applyProviderRuntime, checkProvider } from './runtime.js';
import { checkObstacle, releasePackage, reportObstacle, uninstallPackage } from './uninstall.js';

export interface PackageActivities {
  protectPackage(ref: PackageRef): Promise<void>;
  repairRevision(ref: PackageRef, revision: string): Promise<void>;
  resolvePackage(ref: PackageRef): Promise<string>;
  recordRevision(ref: PackageRef, target: Target): Promise<void>;
  unpackRevision(ref: PackageRef, revision: string): Promise<void>;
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
  waitForProvider(deployment: string): Promise<WaitResult>;
  waitForPackageResources(ref: PackageRef, obstacle: Obstacle): Promise<WaitResult>;
}

export const createPackageActivities = (context: PackageContext): PackageActivities => ({
  protectPackage: (ref) => protectPackage(context, ref),
  repairRevision: (...args) => repairRevision(context, ...args),
  resolvePackage: async (ref) =>
    (await resolveTarget(context, await readPackageState(context.cluster, ref))).digest,
  recordRevision: (...args) => recordRevision(context, ...args),
  unpackRevision: (...args) => unpackRevision(context, ...args),
  checkPackageDependencies: (...args) => checkPackageDependencies(context, ...args),
  issueProviderCertificates: (...args) => issueProviderCertificates(context, ...args),
  releaseRevisions: (...args) => releaseRevisions(context, ...args),
  applyProviderRuntime: (...args) => applyProviderRuntime(context, ...args),
  pruneRevisions: (...args) => pruneRevisions(context, ...args),
  finalizeRevisions: (...args) => finalizeRevisions(context, ...args),
  reportObstacle: (...args) => reportObstacle(context, ...args),
  uninstallPackage: (ref) => uninstallPackage(context, ref),
  releasePackage: (ref) => releasePackage(context, ref),
});

export const createPackageWaits = (context: PackageContext): PackageWaits => ({
  waitForProvider: (deployment) => pollUntilNews(() => checkProvider(context, deployment)),
  waitForPackageResources: (...args) => pollUntil(() => checkObstacle(context, ...args), 1000),
});

export const createPackageHandler = (
  context: PackageContext,
  kind: PackageKind,
): OperationHandler<Package, PackagePlan> => ({
  home: context.cluster,
  read: ({ name }) => readPackage(context.cluster, packageRef(kind, name)),
  certificateExpiries: (pkg) => (kind === 'provider' ? providerExpiries(context, pkg) : []),
  plan: ({ name }, pkg) => planPackage(context, packageRef(kind, name), pkg),
  report: (pkg, report) => reportPackage(context, kind, pkg, report),
  establishOwnership: ({ name }, request: OwnershipRequest) =>
    establishOwnership(context, packageRef(kind, name), request),
  sweep: {
    list: () => listPackages(context, kind),
    probe: (refs) => probePackages(context, kind, refs),
  },
});
