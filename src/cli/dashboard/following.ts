// Lists each kind once and then follows it, so that a refresh costs the control plane no list.
import { PawlError } from '../../lib/errors.js';
import { isForbidden, isNotFound, UnknownKindError } from '../../lib/kube/errors.js';
import { isKind, withoutManagedFields } from '../../lib/kube/objects.js';
import type { Keeping, Kind, KubeClient, KubeObject, ListOptions, Watched } from '../../lib/kube/types.js';

type Options = ListOptions & Keeping<KubeObject>;

/** A starting API server refuses for a moment. A user who may list but not watch is refused for good. */
const refusalBackoff = { firstMs: 1000, longestMs: 60_000 };

const isAbsent = (error: Error): boolean => isNotFound(error) || error instanceof UnknownKindError;

/** Returns a function that lists from a watch, or throws that watch's failure. */
function follow(
  live: KubeClient,
  kind: Kind,
  options: Options,
  isRequired: boolean,
): () => Promise<KubeObject[]> {
  let watched: Watched<KubeObject>;
  let settled: Promise<unknown>;
  let failure: unknown;
  let wasListed = false;
  let restartAt = 0;
  let backoffMs = refusalBackoff.firstMs;

  /** Callers make do without a kind that is absent or forbidden, which must not empty the page. */
  function explained(error: Error): Error {
    if (isRequired && isAbsent(error))
      return new PawlError('UnknownKind', `${error.message}: check the kubeconfig`);
    return wasListed && isForbidden(error) ? new PawlError('Forbidden', error.message) : error;
  }

  function start(settle: (value?: unknown) => void): void {
    const [stop, startedAt] = [new AbortController(), Date.now()];
    restartAt = Infinity;
    watched = live.watch(kind, {
      ...{ ...options, keep: options.keep ?? withoutManagedFields, signal: stop.signal },
      failed(error) {
        failure = explained(error);
        settle();
        if (!isAbsent(error) && !isForbidden(error)) return;
        // The watch would try again every few seconds, each time with a whole list.
        stop.abort(error);
        if (Date.now() - startedAt > refusalBackoff.longestMs) backoffMs = refusalBackoff.firstMs;
        restartAt = Date.now() + backoffMs;
        backoffMs = Math.min(refusalBackoff.longestMs, 2 * backoffMs);
      },
    });
    watched.synced.then(() => (wasListed = true)).then(settle, settle);
  }

  return async () => {
    if (Date.now() >= restartAt) settled = new Promise(start);
    await settled;
    if (!watched.isCurrent()) throw failure;
    return watched.all();
  };
}

/**
 * A client whose lists come from watches, which last as long as `live`. Unlike `cachedClient` it never asks
 * the server in place of a failing watch, which would list the fleet at each refresh just when the server
 * is unwell. A `required` kind that is not served is a failure, and not a kind without objects.
 */
export function following(live: KubeClient, required: Kind[]): KubeClient {
  const lists = new Map<string, () => Promise<KubeObject[]>>();
  return {
    ...live,
    list<T extends KubeObject>(kind: Kind, options: ListOptions & Keeping<T> = {}) {
      if (options.until) return live.list<T>(kind, options);
      const key = JSON.stringify([kind, options, options.keep?.name]);
      const isRequired = required.some((each) => isKind(each, kind));
      const list = lists.get(key) ?? follow(live, kind, options as Options, isRequired);
      lists.set(key, list);
      return list() as Promise<T[]>;
    },
  };
}
