// A Job with a TTL could fail and be deleted between two health checks. So Pawl applies it without the TTL,
// and sets that once it has seen the Job complete. A failed Job stays for someone to inspect.
import type { Workload } from '../../../lib/kube/health/types.js';
import { holds, isKind, kinds } from '../../../lib/kube/objects.js';

const ttlAnnotation = 'pawl.dev/ttl-seconds-after-finished';

export function withholdingTtl(object: Workload): Workload {
  if (!isKind(object, kinds.Job) || typeof object.spec?.ttlSecondsAfterFinished !== 'number') return object;
  const { ttlSecondsAfterFinished, ...spec } = object.spec;
  const annotations = { ...object.metadata.annotations, [ttlAnnotation]: String(ttlSecondsAfterFinished) };
  return { ...object, metadata: { ...object.metadata, annotations }, spec };
}

/** Returns the withheld TTL once the Job has completed. */
export function earnedTtlOf(job: Workload): number | undefined {
  const text = job.metadata.annotations?.[ttlAnnotation] ?? '';
  return /^\d{1,10}$/.test(text) && holds(job, 'Complete') ? Number(text) : undefined;
}
