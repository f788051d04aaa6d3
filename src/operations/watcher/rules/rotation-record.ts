// What a gated CA rotation stores. Its size does not grow with the fleet: evidence is kept on each Kyma.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { readRecord } from '../../../engine/annotations.js';

export const rotationKeys = {
  /** On the root Secret. */
  record: 'pawl.dev/ca-rotation',
  /** On the root Secret, set by a person. It names the CA, so that it cannot force a later rotation too. */
  override: 'pawl.dev/force-switch',
  /** On a Kyma: the CA, and the last stage whose check its runtime passed. */
  evidence: 'pawl.dev/ca-evidence',
} as const;

const stages = ['Spreading', 'Reissuing', 'Confirming', 'Confirmed'] as const;
export type Stage = (typeof stages)[number];

export const isPast = (current: Stage, stage: Stage): boolean =>
  stages.indexOf(current) > stages.indexOf(stage);

const straggler = z.object({ kyma: z.string(), why: z.string() });
export type Straggler = z.infer<typeof straggler>;

const switchReason = z.enum(['Confirmed', 'Override', 'Expiry']);
export type SwitchReason = z.infer<typeof switchReason>;

const record = z.object({
  /** The start of the new CA's SHA-256 fingerprint. */
  authority: z.string(),
  stage: z.enum(stages),
  startedAt: z.iso.datetime(),
  /** Kymas reissue in the order of their keys. All up to `through` have had their turn. */
  reissued: z.object({ through: z.string(), at: z.iso.datetime() }).optional(),
  /** The last check of the fleet. `counts` covers all stragglers, by cause, and `listed` the first few. */
  stragglers: z
    .object({ of: z.number(), counts: z.record(z.string(), z.number()), listed: z.array(straggler) })
    .optional(),
  switched: z.object({ at: z.iso.datetime(), because: switchReason }).optional(),
});

export type RotationRecord = z.infer<typeof record>;
export type Stragglers = NonNullable<RotationRecord['stragglers']>;

/** Reads the last rotation's record, which may be for an earlier CA. A garbled one restarts the rotation. */
export const rotationRecordOf = (root: KubeObject | undefined): RotationRecord | undefined =>
  root && readRecord(root, rotationKeys.record, record);

export const newRecord = (authority: string, now: Date): RotationRecord => ({
  authority,
  stage: 'Spreading',
  startedAt: now.toISOString(),
});

export const kymaKeyOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Whether a Kyma may replace its certificate for this rotation's sake. A forced switch ends the pacing. */
export function hasHadTurn(rotation: RotationRecord | undefined, kymaKey: string): boolean {
  if (!rotation) return false;
  const { switched, stage, reissued } = rotation;
  return !!switched || isPast(stage, 'Reissuing') || (!!reissued && kymaKey <= reissued.through);
}

/** Whether a Kyma's turn came between two versions of the record. */
export const turnCame = (
  before: RotationRecord | undefined,
  after: RotationRecord | undefined,
  kymaKey: string,
): boolean =>
  hasHadTurn(after, kymaKey) && !(before?.authority === after?.authority && hasHadTurn(before, kymaKey));

export const evidenceFor = ({ authority, stage }: RotationRecord): string => `${authority}/${stage}`;

/** Each runtime passes a check only once, or a large fleet, always partly down, would never pass. */
export const hasEvidence = (kyma: KubeObject, rotation: RotationRecord): boolean =>
  kyma.metadata.annotations?.[rotationKeys.evidence] === evidenceFor(rotation);
