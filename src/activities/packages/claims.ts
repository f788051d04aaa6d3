// Claims objects for one revision. This file decides their owners, and the apply engine writes their content.
import { idOf, isDeleting, isKind, keyOf, kinds, webhookKinds } from '../../lib/kube/objects.js';
import { isWebhookConfiguration } from '../../lib/kube/apply/kinds.js';
import { holds, keepingActivation } from '../../operations/packages/rules/contents.js';
import { fieldManagerOf, webhookConfigurationName } from '../../operations/packages/rules/names.js';
import { type Decision, decideOwnership } from '../../operations/packages/rules/ownership.js';
import { packageNameOf } from '../../operations/packages/rules/revisions.js';
import type { PackageState, Lineage } from '../../operations/packages/rules/types.js';
import {
  applyInStages,
  checkAll,
  type CheckOptions,
  contentDigestOf,
  mapRefusable,
  previewAll,
  refusal,
  Refusals,
  waitEstablished,
} from '../../lib/kube/apply/index.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeObject, OwnerReference, WriteOptions } from '../../lib/kube/types.js';
import { contentAnnotation } from '../../lib/content-annotation.js';
import { digestOf } from '../../lib/digest.js';
import { absentAmong } from './absent.js';
import { asPawl, type PackageContext } from './context.js';

export interface Claim {
  wanted: KubeObject;
  live?: KubeObject;
  decision: Decision;
  /** Something has to be written. */
  pending: boolean;
  /** Why the object cannot be claimed. */
  objection?: string;
}

/** How to claim one object, given what is there. */
export type Rule = (live: KubeObject | undefined, wanted: KubeObject) => Decision;

const contentOf = ({ metadata, status: _status, ...content }: KubeObject): object => ({
  ...content,
  metadata: { labels: metadata.labels, annotations: metadata.annotations },
});

const webhookNames = (object: KubeObject): string[] =>
  ((object.webhooks ?? []) as { name: string }[]).map(({ name }) => name);

/** The apply engine's options for a package. It ships no Secret, so its digest key need not be secret. */
export const engineOptions = (
  context: PackageContext,
  { pkg }: PackageState,
  own: KubeObject[],
): CheckOptions => ({
  manager: fieldManagerOf(pkg),
  digestKey: fieldManagerOf(pkg),
  concurrency: context.settings.concurrency,
  beforeStage: () => context.beforeWrites(),
  ownWebhooks: [...webhookKinds.map((kind) => idOf(kind, webhookConfigurationName(pkg))), ...own],
});

const wantedOf = (claims: Claim[]): KubeObject[] => claims.map(({ wanted }) => wanted);
const changesOnlyOwners = ({ pending, decision }: Claim): boolean => pending && decision.action === 'own';
const changesContent = (claim: Claim): boolean => claim.pending && !changesOnlyOwners(claim);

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
  async assess(objects: KubeObject[]): Promise<Claim[]> {
    const claims = await this.assessAll(objects);
    const refusals = new Refusals();
    for (const { wanted, objection } of claims) if (objection) refusals.add(wanted, objection);
    refusals.throwIfAny();
    return claims;
  }

  /** Like `assess`, but also sends each pending write as a dry run. */
  async check(objects: KubeObject[]): Promise<Claim[]> {
    const claims = await this.assessAll(objects);
    const send = this.sender(claims);
    const options = { ...engineOptions(this.context, this.lineage, objects), send };
    await checkAll(this.context.cluster, wantedOf(claims.filter(changesContent)), options);
    await this.forAll(wantedOf(claims.filter(changesOnlyOwners)), (wanted) =>
      send(wanted, { manager: this.manager, dryRun: true }),
    );
    return claims;
  }

  /** Writes what is pending, which must have been checked. */
  async write(claims: Claim[]): Promise<Claim[]> {
    const { cluster } = this.context;
    const send = this.sender(claims);
    const toOwn = wantedOf(claims.filter(changesOnlyOwners));
    if (toOwn.length > 0) await this.context.beforeWrites();
    const owned = await this.forAll(toOwn, (wanted) => send(wanted, { manager: this.manager }));
    // An earlier attempt may have written these CRDs and stopped before they were established.
    const settled = claims.filter(({ pending, decision }) => !pending && decision.action === 'control');
    await waitEstablished(
      cluster,
      settled.flatMap(({ live }) => live ?? []),
    );
    const options = { ...engineOptions(this.context, this.lineage, wantedOf(claims)), send, checked: true };
    const applied = await applyInStages(cluster, wantedOf(claims.filter(changesContent)), options);
    const replies = new Map([...owned, ...applied].map((reply) => [keyOf(reply), reply]));
    return claims.map((claim) => ({ ...claim, live: replies.get(keyOf(claim.wanted)) ?? claim.live }));
  }

  private forAll<T>(objects: KubeObject[], each: (wanted: KubeObject) => Promise<T>): Promise<T[]> {
    return mapRefusable(objects, this.context.settings.concurrency, each);
  }

  /**
   * A CRD that is being deleted may be waiting for the provider to finalize its resources, so it must not
   * stop the provider from starting. Only its owners are changed, and the sweep recreates it once it is gone.
   */
  private decide(live: KubeObject | undefined, wanted: KubeObject): Decision {
    const decision = this.rule(live, wanted);
    const isGoing = !!live && isDeleting(live) && isKind(wanted, kinds.CustomResourceDefinition);
    return isGoing && decision.action === 'control' ? { ...decision, action: 'own' } : decision;
  }

  private async assessAll(objects: KubeObject[]): Promise<Claim[]> {
    const absent = await absentAmong(this.context.cluster, objects);
    return this.forAll(objects, async (wanted) =>
      absent.has(wanted) ? this.claimOn(undefined, wanted) : this.assessOne(wanted),
    );
  }

  private async read(wanted: KubeObject): Promise<Claim> {
    return this.claimOn(await this.context.cluster.get(wanted), wanted);
  }

  /** Decides on the object's owners, without comparing its content. */
  private claimOn(live: KubeObject | undefined, wanted: KubeObject): Claim {
    const decision = this.decide(live, wanted);
    const claim = { wanted, live, decision, pending: decision.action !== 'skip' };
    if (decision.action === 'refuse')
      return { ...claim, objection: `it is controlled by ${this.describeOwner(decision.controller)}` };
    const isGoing = live && isDeleting(live) && decision.action === 'control';
    return isGoing ? { ...claim, objection: 'it is being deleted' } : claim;
  }

  private async assessOne(wanted: KubeObject): Promise<Claim> {
    const claim = await this.read(wanted);
    const { live, decision, objection } = claim;
    if (!live || objection || !('owners' in decision)) return claim;
    const settled =
      digestOf(decision.owners) === digestOf(live.metadata.ownerReferences) &&
      (decision.action === 'own' || (await this.hasContent(live, wanted)));
    return { ...claim, pending: !settled };
  }

  /** Whether the live content matches. If a plain comparison cannot tell, a server-side dry run decides. */
  private async hasContent(live: KubeObject, wanted: KubeObject): Promise<boolean> {
    const { cluster } = this.context;
    const isStamped =
      live.metadata.annotations?.[contentAnnotation] === contentDigestOf(wanted, this.manager);
    if (!isStamped || this.strayWebhooks(live, wanted).length > 0) return false;
    const edited = live.metadata.managedFields?.some(
      ({ manager, subresource, fieldsV1 = {} }) =>
        manager !== this.manager &&
        !subresource &&
        Object.keys(fieldsV1).some((field) => field !== 'f:metadata'),
    );
    const isPlain = (object: KubeObject): boolean =>
      !edited && holds(live, contentOf(keepingActivation(object, live)));
    if (isPlain(wanted)) return true;

    const send = async (object: KubeObject, options: WriteOptions): Promise<KubeObject> => {
      if (isPlain(object)) return live;
      const owned = this.applied(object, live, live.metadata.ownerReferences);
      return cluster.apply(
        { ...owned, metadata: { ...owned.metadata, resourceVersion: undefined } },
        options,
      );
    };
    const options = { ...engineOptions(this.context, this.lineage, []), ownWebhooks: [], send };
    const result = (await previewAll(cluster, [wanted], options)).get(wanted)?.result;
    return !!result && digestOf(contentOf(result)) === digestOf(contentOf(live));
  }

  /** Builds the engine's `send`. An object that has changed or is sent twice is read and decided again. */
  private sender(claims: Claim[]): NonNullable<CheckOptions['send']> {
    const unsent = new Map(claims.map((claim) => [keyOf(claim.wanted), claim]));
    return (object, options) => {
      // If the engine set a resourceVersion it has copied live values, so it must retry conflicts itself.
      const { resourceVersion } = object.metadata;
      const attempt = async (): Promise<KubeObject> => {
        const known = resourceVersion ? undefined : unsent.get(keyOf(object));
        unsent.delete(keyOf(object));
        const claim = known ?? (await this.read(object));
        return (await this.sendOne({ ...claim, wanted: object }, options)) ?? object;
      };
      return resourceVersion ? attempt() : retryOnConflict(attempt);
    };
  }

  private async sendOne(
    { wanted, live, decision, objection }: Claim,
    options: WriteOptions,
  ): Promise<KubeObject | undefined> {
    const { cluster } = this.context;
    if (objection) throw refusal(objection);
    if (!('owners' in decision)) return live;
    if (decision.action === 'own') {
      const metadata = { resourceVersion: live?.metadata.resourceVersion, ownerReferences: decision.owners };
      return cluster.patch(wanted, { metadata }, { ...options, ...asPawl });
    }
    const reply = await cluster.apply(this.applied(wanted, live, decision.owners), options);
    const stray = options.dryRun ? [] : this.strayWebhooks(reply, wanted);
    if (stray.length === 0) return reply;
    const webhooks = (reply.webhooks as { name: string }[]).filter(({ name }) => !stray.includes(name));
    return cluster.patch(
      reply,
      { metadata: { resourceVersion: reply.metadata.resourceVersion }, webhooks },
      asPawl,
    );
  }

  /** Finds webhooks that the provider no longer ships. An apply keeps those that another manager wrote. */
  private strayWebhooks(live: KubeObject, wanted: KubeObject): string[] {
    return isWebhookConfiguration(live)
      ? webhookNames(live).filter((name) => !webhookNames(wanted).includes(name))
      : [];
  }

  /** The resourceVersion makes the write fail if the object has changed since the decision. */
  private applied(
    wanted: KubeObject,
    live: KubeObject | undefined,
    ownerReferences: OwnerReference[] | undefined,
  ): KubeObject {
    const resourceVersion = wanted.metadata.resourceVersion ?? live?.metadata.resourceVersion;
    const metadata = { ...wanted.metadata, resourceVersion, ownerReferences };
    return { ...keepingActivation(wanted, live), metadata };
  }

  private describeOwner({ kind, name, uid }: OwnerReference): string {
    const revision = this.lineage.all.find(({ metadata }) => metadata.uid === uid);
    const pkg = revision && packageNameOf(revision);
    return `${kind} ${name} (UID ${uid})${pkg ? ` of package ${pkg}` : ''}`;
  }
}
