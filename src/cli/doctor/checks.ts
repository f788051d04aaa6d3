import { isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Flags } from '../../process/flags/index.js';
import { temporalMessageOf } from '../../engine/temporal/connection.js';
import { formatDuration } from '../../lib/duration.js';
import { within } from '../../lib/timing.js';
import type { ServiceAccount } from '../rights/account.js';

export interface Finding {
  /** A `warning` is about something optional, or something that the caller may not look at. */
  status: 'ok' | 'warning' | 'failed' | 'skipped';
  detail: string;
  fix?: string;
}

export interface Check {
  name: string;
  /** If set, the check is skipped for this reason. */
  off?: string | false;
  /** The name of an earlier check. If that one fails, this one is skipped. */
  needs?: string;
  /** What to try if it throws or runs out of time. */
  fix: string;
  run(): Promise<Finding>;
}

export interface Result extends Finding {
  check: string;
}

/** The installation that is being examined. */
export interface CheckContext {
  flags: Flags;
  controlPlane(): Promise<KubeClient>;
  /** The account whose rights are checked. Default: the caller. */
  serviceAccount?: ServiceAccount;
  leaseNamespace: string;
  timeoutMs: number;
}

export const ok = (detail: string): Finding => ({ status: 'ok', detail });
export const failed = (detail: string, fix?: string): Finding => ({ status: 'failed', detail, fix });
export const warning = (detail: string, fix?: string): Finding => ({ status: 'warning', detail, fix });

const isCallersLack = (error: unknown): boolean =>
  isForbidden(error) || (error instanceof Error && isCallersLack(error.cause));

/** Turns a failed read into a finding. It is only a warning if the caller lacks the permission. */
export const unread = (error: unknown, fix: string): Finding =>
  isCallersLack(error)
    ? warning(
        `not checked: ${temporalMessageOf(error)}`,
        'Run doctor with a kubeconfig that is allowed this.',
      )
    : failed(temporalMessageOf(error), fix);

async function examine(check: Check, timeoutMs: number): Promise<Finding> {
  try {
    const late = (): Finding => failed(`no answer within ${formatDuration(timeoutMs)}`);
    const finding = await within(timeoutMs, check.run(), late);
    return finding.status === 'failed' ? { ...finding, fix: finding.fix ?? check.fix } : finding;
  } catch (error) {
    return unread(error, check.fix);
  }
}

/** Runs them all at once, each under its own deadline. Never rejects. */
export function runChecks(checks: Check[], timeoutMs: number): Promise<Result[]> {
  const results = new Map<string | undefined, Promise<Result & { blockedBy?: string }>>();

  async function run(check: Check): Promise<Finding & { blockedBy?: string }> {
    if (check.off) return { status: 'skipped', detail: check.off };
    const needed = await results.get(check.needs);
    const blockedBy = needed?.status === 'failed' ? needed.check : needed?.blockedBy;
    if (!blockedBy) return examine(check, timeoutMs);
    return { status: 'skipped', detail: `not checked, because ${blockedBy} failed`, blockedBy };
  }

  for (const check of checks) {
    const result = run(check).then((finding) => ({ check: check.name, ...finding }));
    results.set(check.name, result);
  }
  return Promise.all(results.values()).then((all) => all.map(({ blockedBy: _, ...result }) => result));
}
