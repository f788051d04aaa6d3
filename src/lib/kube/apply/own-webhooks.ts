// Bypasses a release's own dead webhook, which must not block the writes that repair or remove it.
import { mapLimited } from '../../concurrency.js';
import { retryOnConflict } from '../edits.js';
import { ApiError, ignoreAbsent } from '../errors.js';
import { keyOf } from '../objects.js';
import type { KubeClient, KubeObject, ObjectId } from '../types.js';
import { pause } from '../../timing.js';
import { valueAt } from './fields.js';
import { isWebhookConfiguration } from './kinds.js';
import { editor } from './ownership.js';

/** The match condition that exempts Pawl. If a crash leaves it behind, the next run finds it by this name. */
export const bypassCondition = 'pawl.dev/bypass';

/** Lists webhooks that an older Pawl set to `Ignore`. It may have stopped before it set them back. */
export const relaxedAnnotation = 'pawl.dev/relaxed-webhooks';

/** The API server takes a moment to act on a changed webhook configuration. */
const bypassDelaysMs = [20, 50, 100, 200, 400, 800, 1_600, 3_200];

/**
 * An API server can miss a change made while it rebuilds its webhook cache, until the next change. So once a
 * bypass has had no effect for this many attempts, it is rewritten before each further attempt.
 */
const rewriteAfter = 4;

interface Webhook {
  name: string;
  failurePolicy?: string;
  matchConditions?: { name: string; expression: string }[];
}

interface Configuration extends KubeObject {
  webhooks?: Webhook[];
}

export interface BypassOptions {
  /** Requests from this field manager bypass the dead webhook. */
  manager: string;
  /** Awaited before a configuration is changed. */
  beforeStage?: () => Promise<void>;
}

const relaxedIn = (live: Configuration): string[] =>
  live.metadata.annotations?.[relaxedAnnotation]?.split(',') ?? [];

const conditionsOf = (hook: Webhook): NonNullable<Webhook['matchConditions']> =>
  (hook.matchConditions ?? []).filter(({ name }) => name !== bypassCondition);

const bypassOf = (hook: Webhook): string | undefined =>
  hook.matchConditions?.find(({ name }) => name === bypassCondition)?.expression;

const isAltered = (live: Configuration): boolean =>
  relaxedIn(live).length > 0 || !!live.webhooks?.some(bypassOf);

/**
 * Builds a CEL condition that is false only for Pawl's requests. A person may share Pawl's login, so a write
 * must also name Pawl's field manager, and a deletion must have preconditions, which kubectl omits.
 */
function exempting(username: string, manager: string): string {
  const managers = JSON.stringify([manager, editor]);
  const writes = `has(request.options.fieldManager) && request.options.fieldManager in ${managers}`;
  return `!(request.userInfo.username == ${JSON.stringify(username)} && (has(request.options.preconditions) || ${writes}))`;
}

/** The live admission webhooks of a release and of the one before it. */
export class OwnWebhooks {
  private readonly toRestore: Set<Configuration>;
  private readonly bypassed = new Map<string, Promise<void>>();

  private constructor(
    private readonly client: KubeClient,
    private readonly options: BypassOptions,
    private readonly live: Configuration[],
  ) {
    this.toRestore = new Set(live.filter(isAltered));
  }

  /** Reads the webhook configurations among `ids`, and ignores other kinds. */
  static async read(
    client: KubeClient,
    ids: readonly ObjectId[],
    options: BypassOptions,
  ): Promise<OwnWebhooks> {
    const unique = new Map(ids.filter(isWebhookConfiguration).map((id) => [keyOf(id), id]));
    const found = await mapLimited(unique.values(), 8, (id) =>
      client.get<Configuration>(id).catch(ignoreUnreadable),
    );
    return new OwnWebhooks(
      client,
      options,
      found.filter((each) => each !== undefined),
    );
  }

  /** Returns the name of the release's webhook that could not be called. A denial does not count. */
  deadIn(error: unknown): string | undefined {
    if (!(error instanceof ApiError) || error.status !== 500) return undefined;
    const name = /failed calling webhook "([^"]+)"/.exec(error.message)?.[1];
    return name !== undefined && this.holding(name).length > 0 ? name : undefined;
  }

  /** Makes a request. Any of the release's webhooks that proves dead is bypassed until `restore`. */
  async pass<T>(request: () => Promise<T>): Promise<T> {
    const attempts = new Map<string, number>();
    for (;;) {
      try {
        return await request();
      } catch (error) {
        const dead = this.deadIn(error);
        if (dead === undefined) throw error;
        const count = attempts.get(dead) ?? 0;
        const delayMs = bypassDelaysMs[count];
        if (delayMs === undefined) throw error;
        attempts.set(dead, count + 1);
        // Many requests can hit the same webhook at once, and one edit serves them all.
        const round = Math.max(0, count - rewriteAfter);
        const key = `${dead}/${round}`;
        if (!this.bypassed.has(key)) this.bypassed.set(key, this.bypass(dead, round));
        await this.bypassed.get(key);
        await pause(delayMs);
      }
    }
  }

  /** Runs `work` and then restores the webhooks, even if it fails. */
  async restoringAfter<T>(work: () => Promise<T>): Promise<T> {
    const result = await work().catch(async (error: unknown) => {
      // If this fails too, the next run restores them.
      await this.restore().catch(() => {});
      throw error;
    });
    await this.restore();
    return result;
  }

  /** Removes every bypass, including those that an earlier, interrupted run left behind. */
  async restore(): Promise<void> {
    this.bypassed.clear();
    for (const configuration of this.toRestore) {
      await this.edit(configuration, (live) => {
        if (!isAltered(live)) return undefined;
        const webhooks = live.webhooks?.map((hook) => ({
          ...hook,
          failurePolicy: relaxedIn(live).includes(hook.name) ? 'Fail' : hook.failurePolicy,
          matchConditions: conditionsOf(hook),
        }));
        return { metadata: { annotations: { [relaxedAnnotation]: null } }, webhooks };
      });
      this.toRestore.delete(configuration);
    }
  }

  private async bypass(name: string, round: number): Promise<void> {
    await this.options.beforeStage?.();
    const review = await this.client.request({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
    });
    const username = String(valueAt(review, ['status', 'userInfo', 'username']));
    // The CEL comment makes each round's expression differ, so that the server sees a change.
    const expression = `${exempting(username, this.options.manager)} // round ${round}`;
    const condition = { name: bypassCondition, expression };
    for (const configuration of this.holding(name)) {
      this.toRestore.add(configuration);
      await this.edit(configuration, ({ webhooks }) => ({
        webhooks: webhooks?.map((hook) =>
          hook.name === name ? { ...hook, matchConditions: [...conditionsOf(hook), condition] } : hook,
        ),
      }));
    }
  }

  private holding(name: string): Configuration[] {
    return this.live.filter(({ webhooks }) => webhooks?.some((hook) => hook.name === name));
  }

  private edit(
    id: ObjectId,
    patchOf: (live: Configuration) => { metadata?: object; webhooks?: Webhook[] } | undefined,
  ): Promise<void> {
    return retryOnConflict(async () => {
      const live = await this.client.get<Configuration>(id);
      const patch = live && patchOf(live);
      if (!patch) return;
      const metadata = { ...patch.metadata, resourceVersion: live.metadata.resourceVersion };
      await this.client.patch(id, { ...patch, metadata }, { manager: editor }).catch(ignoreAbsent);
    });
  }
}

/** A forbidden or badly named configuration is skipped here, and reported later with the other refusals. */
function ignoreUnreadable(error: unknown): undefined {
  if (error instanceof ApiError && [400, 403].includes(error.status)) return undefined;
  throw error;
}
