// A Job with a TTL could fail and be deleted between two looks. So it is applied without one, and is given
// its TTL once it has been seen to complete. One that fails stays, for whoever is on call.
import { holds, type Workload } from '../../../lib/kube/health/types.js';
import { isKind, kinds } from '../../../lib/kube/objects.js';

const ttlAnnotation = 'pawl.dev/ttl-seconds-after-finished';

export function withholdingTtl(object: Workload): Workload {
  if (!isKind(object, kinds.Job) || typeof object.spec?.ttlSecondsAfterFinished !== 'number') return object;
  const { ttlSecondsAfterFinished, ...spec } = object.spec;
  const annotations = { ...object.metadata.annotations, [ttlAnnotation]: String(ttlSecondsAfterFinished) };
  return { ...object, metadata: { ...object.metadata, annotations }, spec };
}

/** The TTL that a live Job has earned. */
export function earnedTtlOf(job: Workload): number | undefined {
  const text = job.metadata.annotations?.[ttlAnnotation] ?? '';
  return /^\d{1,10}$/.test(text) && holds(job, 'Complete') ? Number(text) : undefined;
}
