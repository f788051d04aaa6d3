// What starts the `webhook` operation. Hosted clusters and owners are not watched: the sweep looks at those.
import { convergedOf } from '../../engine/annotations.js';
import { isDeleting, isKind, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { claimantOf } from './rules/objects.js';
import { reachOf } from './rules/reach.js';
import { mutatingKind, wiringKeys, wiringKind, type WebhookWiring } from './rules/types.js';
import { wiringInputs, wiringRefOf } from './rules/wiring.js';
import type { Kind, KubeClient, KubeObject } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';
import { logWatchFailure } from '../watcher/kymas.js';

interface WiringWatchDeps {
  controlPlane: KubeClient;
  dispatcher: Dispatcher;
  log: Logger;
  signal: AbortSignal;
  /** The sweep's probe. It only reads and never fails. */
  whyRun(ref: ObjectRef): Promise<string | undefined>;
}

/** A burst of changes gets one look. */
const lookAfterMs = 250;

export async function watchWirings(deps: WiringWatchDeps): Promise<void> {
  const { controlPlane, dispatcher, log, signal } = deps;
  const looks = new Set<string>();
  const followed = new Set<Kind>();
  const byNamespace = new Map<string, AbortController>();

  /** Pawl's own writes leave nothing to find, so they start nothing. */
  function look(wiring: WebhookWiring): void {
    const [uid = '', ref] = [wiring.metadata.uid, wiringRefOf(wiring)];
    if (looks.has(uid)) return;
    looks.add(uid);
    setTimeout(() => {
      looks.delete(uid);
      void deps
        .whyRun(ref)
        .then((reason) => reason && reason !== 'unconverged' && dispatcher.notify(ref, reason));
    }, lookAfterMs).unref();
  }

  function touched(object: KubeObject, { deleted }: { deleted: boolean }): void {
    const [namespace, name = ''] = claimantOf(object)?.split('/') ?? [];
    const wiring = wirings.get(name, namespace);
    if (!wiring) return;
    if (isDeleting(wiring)) {
      // Its deletion may be waiting for a change of this CRD.
      if (isKind(object, kinds.CustomResourceDefinition))
        dispatcher.notify(wiringRefOf(wiring), 'a CRD has changed');
      return;
    }
    if (convergedOf(wiring)) look(wiring);
    // An open run may be waiting for a backend that cannot start without this object.
    else if (deleted) dispatcher.notify(wiringRefOf(wiring), `its ${object.kind} was deleted`);
  }

  function watchWired(kind: Kind, until: AbortSignal, namespace?: string): void {
    controlPlane.watch(kind, {
      ...{ namespace, metadataOnly: true, hasLabels: [wiringKeys.wired], signal: until },
      changed: (object) => touched(object, { deleted: false }),
      deleted: (object) => touched(object, { deleted: true }),
      failed: logWatchFailure(log, kind.kind),
    });
  }

  /** By namespace, so that Pawl needs no right to Secrets where there is no wiring. */
  function followNamespace(namespace: string): void {
    if (byNamespace.has(namespace)) return;
    const stop = new AbortController();
    byNamespace.set(namespace, stop);
    const until = AbortSignal.any([signal, stop.signal]);
    for (const kind of [kinds.Secret, kinds.Service]) watchWired(kind, until, namespace);
  }

  /** Only once a wiring uses the kind, so that the others need no right to it. */
  function followKind(kind: Kind): void {
    if (!followed.has(kind)) watchWired(kind, signal);
    followed.add(kind);
  }

  function leaveNamespace(namespace: string): void {
    if (wirings.all().some(({ metadata }) => metadata.namespace === namespace)) return;
    byNamespace.get(namespace)?.abort();
    byNamespace.delete(namespace);
  }

  const wirings = controlPlane.watch<WebhookWiring>(wiringKind, {
    signal,
    changed(wiring) {
      const ref = wiringRefOf(wiring);
      followNamespace(ref.namespace);
      const { mutating, definitions } = reachOf(wiring);
      if (mutating) followKind(mutatingKind);
      if (definitions.length > 0) followKind(kinds.CustomResourceDefinition);
      dispatcher.observe(ref, wiring, wiringInputs(wiring));
      // Covers what drifted while its run was open, or while no starter was watching.
      if (convergedOf(wiring)) look(wiring);
    },
    deleted(wiring) {
      const ref = wiringRefOf(wiring);
      leaveNamespace(ref.namespace);
      dispatcher.forget(ref);
      // Its run is stuck or parked, if someone else took the finalizer off or it never got one.
      if (!convergedOf(wiring) && wiring.status?.state !== 'Deleting') dispatcher.notify(ref, 'deleted');
    },
    failed: logWatchFailure(log, wiringKind.kind),
  });
  await wirings.synced;
  watchWired(kinds.ValidatingWebhookConfiguration, signal);
}
