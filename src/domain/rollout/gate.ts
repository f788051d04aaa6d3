// Which version a cluster may run. Under a policy or a freeze the answer is the one that it has, unless
// something on record says otherwise: whatever is missing, stale or invalid therefore closes the gate.
import type { KubeObject } from '../../kube/types.js';
import { isMeta, type MandatorySource, metaFor, restrictionDenial } from '../kyma/catalog.js';
import { isMandatory } from '../kyma/manifest.js';
import { labels } from '../kyma/names.js';
import {
  checkRelease,
  isDowngrade,
  type Release,
  type Resolution,
  type ResolveContext,
  resolveMandatory,
  resolveModule,
  type Wish,
} from '../kyma/resolve.js';
import type { Manifest } from '../kyma/types.js';
import { holdOf } from '../marks.js';
import { belongsTo, lastAdmission } from './admission.js';
import { channelOffers, mandatoryOffer, type Offer, releaseAt } from './offers.js';
import { type Rule, ruleAmong } from './policy.js';
import { isRollback, mandatoryChannel, type Rollout, sameTrack, type Track, trackOfRecord } from './types.js';

/** All that the control plane says about version changes. */
export interface Gate {
  frozen: boolean;
  policies: KubeObject[];
  rollouts: Rollout[];
  /** What the control plane serves and Pawl may not read. Without the policies, any module may be governed. */
  forbidden?: 'RolloutPolicies' | 'Rollouts';
}

export const forbiddenNote = (what: Gate['forbidden']): string =>
  `Pawl is forbidden to read ${what}, so it holds back new versions: apply deploy/rbac/rollouts.yaml`;

export const ruleFor = ({ policies, forbidden }: Gate, track: Track): Rule | undefined =>
  forbidden === 'RolloutPolicies'
    ? { name: '', invalid: forbiddenNote(forbidden) }
    : ruleAmong(policies, track);

/** From the records of all its channels, since a cluster may bring a version from one to another. */
export const keptReleases = ({ rollouts }: Gate, { namespace, module }: Track): Release[] =>
  rollouts
    .filter(({ metadata, spec }) => metadata.namespace === namespace && spec.module === module)
    .flatMap(({ status }) => status?.releases ?? []);

export const recordFor = ({ rollouts }: Gate, track: Track): Rollout | undefined =>
  rollouts.find((record) => sameTrack(trackOfRecord(record), track));

export const channelOf = (manifest: Manifest): string | undefined =>
  isMandatory(manifest) ? mandatoryChannel : manifest.metadata.labels?.[labels.channel];

export interface Applicant {
  kyma: KubeObject;
  manifest?: Manifest;
  /** The version whose writes have begun. */
  installed?: string;
}

/** Without a version, the Manifest stays as it is, or none is made yet. */
export interface Permit {
  version?: string;
  rollback?: boolean;
}

export function permit(gate: Gate, offer: Track & { version: string }, applicant: Applicant): Permit {
  const { kyma, manifest, installed } = applicant;
  const running = installed ?? manifest?.spec.version;
  const switching = !!manifest && channelOf(manifest) !== offer.channel;
  // A switch that cannot be followed now must still look like one later.
  const stay = { version: switching ? undefined : running };
  if (manifest && gate.frozen) return stay;
  const rule = ruleFor(gate, offer);
  if (!rule) return { version: offer.version };

  const record = recordFor(gate, offer);
  const status = record?.status;
  if (!manifest) return { version: status?.lastGood };
  if (!record || !status?.lastGood || 'invalid' in rule) return stay;

  const admission = lastAdmission(kyma, offer.module);
  if (belongsTo(admission, offer, status) && !admission.suspended && !holdOf(record)) {
    if (admission.rollback && isRollback(status.state) && !switching)
      return { version: admission.version, rollback: true };
    const open = status.state === 'Progressing' || status.state === 'Succeeded';
    const current = admission.version === offer.version && status.target === offer.version;
    if (open && current && !admission.rollback) return { version: offer.version };
  }
  if (!switching) return stay;
  // Where even the offer is lower, resolution refuses the switch, and says why.
  const refused = offer.channel !== mandatoryChannel && isDowngrade(running ?? '', offer.version);
  return { version: isDowngrade(running ?? '', status.lastGood) && !refused ? running : status.lastGood };
}

const notBegun = ({ module, channel }: Offer): Resolution => ({
  problem: {
    errorClass: 'RolloutPending',
    state: 'Warning',
    message: `waiting for the rollout of ${module} in channel ${channel} to record its last good version`,
  },
});

/** `plain` is what would be chosen with no gate. Undefined leaves the Manifest as it is. */
function throughGate(
  plain: Resolution,
  offer: Offer | undefined,
  { kyma, catalog, gate }: ResolveContext,
  { manifest, installed }: Omit<Applicant, 'kyma'>,
  check: (found: Resolution, rollback?: boolean) => Resolution,
): Resolution | undefined {
  if (!gate || !offer || (!gate.frozen && !ruleFor(gate, offer))) return plain;
  const { version, rollback } = permit(gate, offer, { kyma, manifest, installed });
  // No rollout can run to say why nothing moves, so the Kyma says it.
  if (gate.forbidden && version !== offer.version && !(manifest && gate.frozen))
    return { problem: { errorClass: 'Forbidden', state: 'Warning', message: forbiddenNote(gate.forbidden) } };
  if (!version) return manifest ? undefined : notBegun(offer);
  const missing = 'problem' in plain && plain.problem.errorClass === 'NotInCatalog';
  if (version === offer.version && !rollback && !missing) return plain;
  const found = releaseAt(offer, version, catalog, { releases: keptReleases(gate, offer) });
  // A Manifest is all that a repair needs, so the version that runs does not miss its template.
  return 'problem' in found && version === (installed ?? manifest?.spec.version)
    ? undefined
    : check(found, rollback);
}

export function resolveGated(
  wish: Wish,
  manifest: Manifest | undefined,
  context: ResolveContext,
): Resolution | undefined {
  const { catalog, kyma, settings, gate } = context;
  const plain = resolveModule(wish, context);
  if (!gate?.frozen && !gate?.policies.length && !gate?.forbidden) return plain;
  const meta = metaFor(catalog, wish.module, kyma.metadata.namespace);
  // Whether a Kyma may have the module at all is no question of versions.
  if (meta && restrictionDenial(meta, kyma, settings.restrictedModules) !== undefined) return plain;
  const offer = channelOffers(catalog, wish.module).find(
    ({ channel, source }) => channel === wish.channel && (meta ? source === meta : !isMeta(source)),
  );
  return throughGate(
    plain,
    offer,
    context,
    { manifest, installed: wish.installed?.version },
    (found, rollback) =>
      'release' in found ? checkRelease(found.release, { ...wish, rollback }, context) : found,
  );
}

export const resolveGatedMandatory = (
  source: MandatorySource,
  applicant: Omit<Applicant, 'kyma'>,
  context: ResolveContext,
): Resolution | undefined =>
  throughGate(
    resolveMandatory(source, context.catalog),
    mandatoryOffer(source)[0],
    context,
    applicant,
    (found) => found,
  );
