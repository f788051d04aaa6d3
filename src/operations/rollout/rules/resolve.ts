// Chooses the release of a module that a Kyma gets, taking pins, rollouts and the freeze into account.
import { isMeta, type MandatorySource, metaFor, restrictionDenial } from '../../kyma/rules/catalog.js';
import { pinnedRevision } from '../../kyma/rules/module-pins.js';
import type { RolloutNeed } from '../../kyma/rules/plan.js';
import {
  checkRelease,
  type Found,
  isDowngrade,
  type Resolution,
  type ResolveContext,
  resolveMandatory,
  resolveModule,
  type ModuleRequest,
} from '../../kyma/rules/resolve.js';
import { atRevision, versionIn } from '../../kyma/rules/revision.js';
import { deliveryOf } from '../../kyma/rules/runtime-record.js';
import type { Manifest, ModuleStatus } from '../../kyma/rules/types.js';
import { forbiddenNote, type Gate, keptReleases, recordFor, ruleFor } from './gate.js';
import { channelOffers, mandatoryOffer, type Offer, releaseAt } from './offers.js';
import { type Applicant, applicantOf, permit } from './permit.js';
import { defaultRule } from './policy.js';
import { hasStopped } from './states.js';

export interface Gated {
  /** Undefined leaves the Manifest as it is. */
  resolution?: Resolution;
  /** The version that the catalog offers. Set only if the gate decided, which pins the content. */
  offered?: string;
  /** The release is the one that the runtime says it runs. */
  recovered?: { layer?: string };
  need?: RolloutNeed;
}

/** Falls back on the offered version's template, since that of a recovered version may be gone. */
function orLikeOffer(found: Found, offer: Offer, revision: string, { catalog }: ResolveContext): Found {
  const offered = 'release' in found ? found : releaseAt(offer, offer.version, catalog);
  if ('problem' in offered) return found;
  return { release: atRevision({ ...offered.release, version: versionIn(revision) }, revision) };
}

type Check = (found: Found, rollback?: boolean) => Resolution;

/** A pinned module's Manifest is written only to install it anew, or to take back a release that has not begun. */
function atPin(
  revision: string,
  offer: Offer,
  { catalog }: ResolveContext,
  gate: Gate,
  { named }: Applicant,
  check: Check,
): Gated {
  const resolution = check(releaseAt(offer, revision, catalog, keptReleases(gate, offer)));
  const isDenied = 'problem' in resolution && resolution.problem.uninstall;
  return named === revision && !isDenied ? {} : { resolution, offered: offer.version };
}

/** `plain` is what would be chosen with no gate. */
function throughGate(
  plain: Resolution,
  offer: Offer | undefined,
  context: ResolveContext,
  given: Applicant,
  check: Check,
): Gated {
  const { catalog, gate, runtime } = context;
  const pinned = gate && offer && pinnedRevision(given.kyma, offer.module, given.running);
  if (pinned) return atPin(pinned, offer, context, gate, given, check);
  const rule = gate && offer && ruleFor(gate, offer);
  if (!gate || !offer || (!gate.frozen && !rule)) return { resolution: plain };
  const { version, revision: named, layer } = (!given.running && deliveryOf(runtime, offer.module)) || {};
  const delivered = named && versionIn(named) === version ? named : version;
  const recovered = delivered && !isDowngrade(delivered, offer.version) ? { layer } : undefined;
  const applicant = recovered ? { ...given, running: delivered, recovered: true } : given;
  const { revision, rollback, need } = permit(gate, offer, applicant);
  const withheld = versionIn(revision ?? '') !== offer.version;

  // No rollout can run to report the missing rights, so the Kyma reports them.
  if (gate.forbidden && withheld && !(applicant.running && gate.frozen)) {
    const message = forbiddenNote(gate.forbidden);
    return { resolution: { problem: { errorClass: 'Forbidden', state: 'Warning', message } } };
  }
  // While the offer may still arrive, the Kyma reports what blocks it, as it would with no gate.
  const coming = !rollback && !gate.frozen && !hasStopped(recordFor(gate, offer)?.status, offer.version);
  const obstacle =
    rule === defaultRule ? !('release' in plain) : 'windowOpensAt' in plain && revision === given.running;
  if (coming && obstacle) return { resolution: plain };
  if (!revision) return { need };

  const kept = releaseAt(offer, revision, catalog, keptReleases(gate, offer));
  const found = recovered ? orLikeOffer(kept, offer, revision, context) : kept;
  // A repair needs only the Manifest, so a missing template for the running version is not an error.
  if ('problem' in found && revision === given.running) return { need };
  return { resolution: check(found, rollback), offered: offer.version, recovered, need };
}

export function resolveGated(
  request: ModuleRequest,
  manifest: Manifest | undefined,
  entry: ModuleStatus | undefined,
  context: ResolveContext,
): Gated {
  const { catalog, kyma, settings, gate } = context;
  const plain = resolveModule(request, context);
  if (!gate) return { resolution: plain };
  const meta = metaFor(catalog, request.module, kyma.metadata.namespace);
  // A restriction applies to every version of the module, so it bypasses the gate.
  if (meta && restrictionDenial(meta, kyma, settings.restrictedModules) !== undefined)
    return { resolution: plain };
  const offer = channelOffers(catalog, request.module).find(
    ({ channel, source }) => channel === request.channel && (meta ? source === meta : !isMeta(source)),
  );
  const applicant = applicantOf(kyma, manifest, entry);
  const installed = request.installed && { ...request.installed, revision: applicant.running };
  return throughGate(plain, offer, context, applicant, (found, rollback) =>
    'release' in found ? checkRelease(found.release, { ...request, installed, rollback }, context) : found,
  );
}

export const resolveGatedMandatory = (
  source: MandatorySource,
  manifest: Manifest | undefined,
  context: ResolveContext,
): Gated =>
  throughGate(
    resolveMandatory(source, context.catalog),
    mandatoryOffer(source)[0],
    context,
    applicantOf(context.kyma, manifest),
    (found) => found,
  );
