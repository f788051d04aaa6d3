// A module or channel that a policy misspells is not under that policy, so the starter says so at once.
import type { Catalog } from '../kyma/rules/catalog.js';
import { unknownChannelNotes, unknownModuleNotes } from './rules/policy-faults.js';
import type { KubeObject } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';

interface Events {
  /** Never rejects. */
  warning(object: KubeObject, reason: string, note: string): Promise<void>;
}

/** Warns of each unknown name once, and again only if it was mended in between. */
export function policyReviewer(events: Events, log: Logger): (all: KubeObject[], catalog: Catalog) => void {
  let warned = new Set<string>();
  return (policies, catalog) => {
    const standing = new Set<string>();
    for (const policy of policies) {
      const { namespace, name, uid } = policy.metadata;
      const notes = [
        ...unknownModuleNotes(policy, catalog).map((note) => ({ reason: 'UnknownModule', note })),
        ...unknownChannelNotes(policy, catalog).map((note) => ({ reason: 'UnknownChannel', note })),
      ];
      for (const { reason, note } of notes) {
        const key = `${uid} ${note}`;
        standing.add(key);
        if (warned.has(key)) continue;
        log.warn({ policy: `${namespace}/${name}` }, note);
        void events.warning(policy, reason, note);
      }
    }
    warned = standing;
  };
}
