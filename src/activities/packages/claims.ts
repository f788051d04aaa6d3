// One revision's claims on objects: what each needs, a dry run of it, and the write.
import { isDeleting, isKind, kinds } from '../../domain/objects.js';
import { holds, isWebhookConfiguration, keepingActivation } from '../../domain/packages/contents.js';
import { annotations, fieldManagerOf } from '../../domain/packages/names.js';
import { type Decision, decideOwnership } from '../../domain/packages/ownership.js';
import { packageNameOf } from '../../domain/packages/revisions.js';
import type { Lineage } from '../../domain/packages/types.js';
import { Refusals } from '../../kube/apply/index.js';
import { retryOnConflict } from '../../kube/edits.js';
import { ApiError } from '../../kube/errors.js';
import type { KubeObject, OwnerReference } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { digestOf } from '../../support/digest.js';
import { asPawl, type PackageContext } from './context.js';

export interface Claim {
  wanted: KubeObject;
  live?: KubeObject;
  decision: Decision;
  /** Something has to be written. */
  pending: boolean;
}

/** How to claim one object, given what is there. */
export type Rule = (live: KubeObject | undefined, wanted: KubeObject) => Decision;

const contentOf = ({ metadata, status: _status, ...content }: KubeObject): object => ({
  ...content,
  metadata: { labels: metadata.labels, annotations: metadata.annotations },
});

const webhookNames = (object: KubeObject): string[] =>
  ((object.webhooks ?? []) as { name: string }[]).map(({ name }) => name);

export class Claims {
  private readonly manager: string;

  constructor(
    private readonly context: PackageContext,
    private readonly lineage: Lineage,
    private readonly rule: Rule,
  ) {
    this.manager = fieldManagerOf(lineage.pkg);
  }

  static byTable(context: PackageContext, lineage: Lineage, control: boolean): Claims {
    return new Claims(context, lineage, (live) => decideOwnership(live, lineage, control));
  }

  /** Reads every object. Throws one error that names every conflict. */
  assess(objects: KubeObject[]): Promise<Claim[]> {
    return this.forAll(objects, (wanted) => this.assessOne(wanted));
  }

  /** The same, and also sends each pending write as a dry run. */
  check(objects: KubeObject[]): Promise<Claim[]> {
    return this.forAll(objects, async (wanted) => this.writeOne(await this.assessOne(wanted), true));
  }

  /** Writes what is pending. An object that has changed since it was read is read and decided again, alone. */
  write(claims: Claim[]): Promise<Claim[]> {
    const byObject = new Map(claims.map((claim) => [claim.wanted, claim]));
    return this.forAll([...byObject.keys()], (wanted) => this.writeOne(byObject.get(wanted)!, false));
  }

  private async forAll(
    objects: KubeObject[],
    each: (wanted: KubeObject) => Promise<Claim>,
  ): Promise<Claim[]> {
    const refusals = new Refusals();
    const claims = await mapLimited(objects, this.context.settings.concurrency, (wanted) =>
      each(wanted).catch((error: unknown) => refusals.note(wanted, error)),
    );
    refusals.throwIfAny();
    return claims.filter((claim) => claim !== undefined);
  }

  /**
   * A CRD that is being deleted may wait for the provider to finalize its resources, so it must not keep the
   * provider from starting. It only changes hands, and the sweep makes it anew once it has gone.
   */
  private decide(live: KubeObject | undefined, wanted: KubeObject): Decision {
    const decision = this.rule(live, wanted);
    const isGoing = !!live && isDeleting(live) && isKind(wanted, kinds.CustomResourceDefinition);
    return isGoing && decision.action === 'control' ? { ...decision, action: 'own' } : decision;
  }

  private async assessOne(wanted: KubeObject): Promise<Claim> {
    const live = await this.context.cluster.get(wanted);
    const decision = this.decide(live, wanted);
    if (decision.action === 'skip') return { wanted, live, decision, pending: false };
    if (decision.action === 'refuse')
      throw this.refusal(`it is controlled by ${this.describeOwner(decision.controller)}`);
    if (live && isDeleting(live) && decision.action === 'control') throw this.refusal('it is being deleted');
    const settled =
      !!live &&
      digestOf(decision.owners) === digestOf(live.metadata.ownerReferences) &&
      (decision.action === 'own' ||
        (await this.hasContent(live, this.applied(wanted, live, decision.owners))));
    return { wanted, live, decision, pending: !settled };
  }

  /** Only where a plain comparison leaves doubt is the server asked what an apply would do. */
  private async hasContent(live: KubeObject, applied: KubeObject): Promise<boolean> {
    const stampOf = ({ metadata }: KubeObject): string | undefined =>
      metadata.annotations?.[annotations.applied];
    if (stampOf(live) !== stampOf(applied) || this.strayWebhooks(live, applied).length > 0) return false;
    const edited = live.metadata.managedFields?.some(
      ({ manager, subresource, fieldsV1 = {} }) =>
        manager !== this.manager &&
        !subresource &&
        Object.keys(fieldsV1).some((field) => field !== 'f:metadata'),
    );
    if (!edited && holds(live, contentOf(applied))) return true;
    const unconditional = { ...applied, metadata: { ...applied.metadata, resourceVersion: undefined } };
    const result = await this.context.cluster.apply(unconditional, { manager: this.manager, dryRun: true });
    return digestOf(contentOf(result)) === digestOf(contentOf(live));
  }

  private async writeOne(first: Claim, dryRun: boolean): Promise<Claim> {
    let attempts = 0;
    return retryOnConflict(async () => {
      const claim = attempts++ === 0 ? first : await this.assessOne(first.wanted);
      if (!claim.pending) return claim;
      const reply = await this.send(claim, dryRun);
      // A dry run's answer holds defaults and admission's edits, which must not feed the real write.
      return dryRun ? claim : { ...claim, live: reply };
    });
  }

  private async send({ wanted, live, decision }: Claim, dryRun: boolean): Promise<KubeObject | undefined> {
    const { cluster } = this.context;
    if (!('owners' in decision)) return live;
    if (decision.action === 'own') {
      const metadata = { resourceVersion: live?.metadata.resourceVersion, ownerReferences: decision.owners };
      return cluster.patch(wanted, { metadata }, { ...asPawl, dryRun });
    }
    const reply = await cluster.apply(this.applied(wanted, live, decision.owners), {
      manager: this.manager,
      dryRun,
    });
    const stray = dryRun ? [] : this.strayWebhooks(reply, wanted);
    if (stray.length === 0) return reply;
    const webhooks = (reply.webhooks as { name: string }[]).filter(({ name }) => !stray.includes(name));
    return cluster.patch(
      reply,
      { metadata: { resourceVersion: reply.metadata.resourceVersion }, webhooks },
      asPawl,
    );
  }

  /** An apply leaves the webhooks that an earlier package manager wrote, and the provider no longer serves. */
  private strayWebhooks(live: KubeObject, wanted: KubeObject): string[] {
    return isWebhookConfiguration(live)
      ? webhookNames(live).filter((name) => !webhookNames(wanted).includes(name))
      : [];
  }

  /** The resource version makes the write fail if the object is no longer the one that was decided on. */
  private applied(
    wanted: KubeObject,
    live: KubeObject | undefined,
    ownerReferences: OwnerReference[],
  ): KubeObject {
    const metadata = {
      ...wanted.metadata,
      annotations: { ...wanted.metadata.annotations, [annotations.applied]: digestOf(wanted) },
      resourceVersion: live?.metadata.resourceVersion,
      ownerReferences,
    };
    return { ...keepingActivation(wanted, live), metadata };
  }

  private describeOwner({ kind, name, uid }: OwnerReference): string {
    const revision = this.lineage.all.find(({ metadata }) => metadata.uid === uid);
    const pkg = revision && packageNameOf(revision);
    return `${kind} ${name} (UID ${uid})${pkg ? ` of package ${pkg}` : ''}`;
  }

  /** Our own refusals are collected with the server's. */
  private refusal(cause: string): ApiError {
    return new ApiError(422, 'Invalid', cause);
  }
}
