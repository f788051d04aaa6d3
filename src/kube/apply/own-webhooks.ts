import { mapLimited } from '../../support/concurrency.js';
import { retryOnConflict } from '../edits.js';
import { ApiError, ignoreAbsent } from '../errors.js';
import { keyOf } from '../identity.js';
import type { KubeClient, KubeObject, ObjectId } from '../types.js';
import { isWebhookConfiguration } from './kinds.js';

/** Names the webhooks whose failure policy must go back to Fail. Written with the change, so it outlives a crash. */
export const relaxedAnnotation = 'pawl.dev/relaxed-webhooks';

/** The API server gives up on a write after 34 s. */
const longestWriteMs = 36_000;

interface Configuration extends KubeObject {
  webhooks?: { name: string; failurePolicy?: string }[];
}

const relaxedIn = (live: Configuration): string[] =>
  live.metadata.annotations?.[relaxedAnnotation]?.split(',') ?? [];

/** The live admission webhooks of a release and of the one before it. */
export class OwnWebhooks {
  private readonly toRestore: Set<Configuration>;
  private lastEdit: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly client: KubeClient,
    private readonly manager: string,
    private readonly live: Configuration[],
  ) {
    this.toRestore = new Set(live.filter((each) => relaxedIn(each).length > 0));
  }

  /** Other kinds among `ids` are ignored. */
  static async read(client: KubeClient, ids: readonly ObjectId[], manager: string): Promise<OwnWebhooks> {
    const unique = new Map(ids.filter(isWebhookConfiguration).map((id) => [keyOf(id), id]));
    const found = await mapLimited(unique.values(), 8, (id) =>
      client.get<Configuration>(id).catch(ignoreUnreadable),
    );
    return new OwnWebhooks(
      client,
      manager,
      found.filter((each) => each !== undefined),
    );
  }

  /** A webhook that hangs must time out before our request does, or the cluster would look unreachable. */
  get writeTimeoutMs(): number | undefined {
    return this.live.length > 0 ? longestWriteMs : undefined;
  }

  /** The own webhook that the server could not call, if that is what this error says. A denial is not. */
  deadIn(error: unknown): string | undefined {
    if (!(error instanceof ApiError) || error.status !== 500) return undefined;
    const name = /failed calling webhook "([^"]+)"/.exec(error.message)?.[1];
    return name !== undefined && this.holding(name).length > 0 ? name : undefined;
  }

  /** Lets writes pass while this one webhook cannot be called. What it denies stays denied. */
  async relax(name: string): Promise<void> {
    for (const configuration of this.holding(name)) {
      this.toRestore.add(configuration);
      await this.edit(configuration, (live) => {
        const strict = live.webhooks?.some((hook) => hook.name === name && hook.failurePolicy !== 'Ignore');
        if (!strict) return undefined;
        return { names: [name], policy: 'Ignore', note: [...new Set([...relaxedIn(live), name])].join(',') };
      });
    }
  }

  /** Also undoes what an earlier, interrupted run relaxed. */
  async restore(): Promise<void> {
    for (const configuration of this.toRestore) {
      await this.edit(configuration, (live) =>
        relaxedIn(live).length > 0 ? { names: relaxedIn(live), policy: 'Fail', note: null } : undefined,
      );
      this.toRestore.delete(configuration);
    }
  }

  private holding(name: string): Configuration[] {
    return this.live.filter(({ webhooks }) => webhooks?.some((hook) => hook.name === name));
  }

  /** One at a time: many writes can hit the same webhook at once, and the first edit serves them all. */
  private edit(
    id: ObjectId,
    changeOf: (live: Configuration) => { names: string[]; policy: string; note: string | null } | undefined,
  ): Promise<void> {
    const attempt = async (): Promise<void> => {
      const live = await this.client.get<Configuration>(id);
      const change = live && changeOf(live);
      if (!change) return;
      const { resourceVersion } = live.metadata;
      const patch = {
        metadata: { resourceVersion, annotations: { [relaxedAnnotation]: change.note } },
        webhooks: live.webhooks?.map((hook) =>
          change.names.includes(hook.name) ? { ...hook, failurePolicy: change.policy } : hook,
        ),
      };
      await this.client.patch(id, patch, { manager: this.manager }).catch(ignoreAbsent);
    };
    const done = this.lastEdit.then(() => retryOnConflict(attempt));
    this.lastEdit = done.catch(() => {});
    return done;
  }
}

/** A configuration that we may not read, or cannot name, is refused later together with everything else. */
function ignoreUnreadable(error: unknown): undefined {
  if (error instanceof ApiError && [400, 403].includes(error.status)) return undefined;
  throw error;
}
