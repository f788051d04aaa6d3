// Checks runtimes for a gated CA rotation. It only reads them, and records the results on their Kymas.
import { whyUnready } from '../../lib/kube/health/workload.js';
import { isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { holdOf } from '../../engine/annotations.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { restartLabel, webhookName, webhookSecretName } from '../../operations/watcher/rules/names.js';
import {
  evidenceFor,
  hasEvidence,
  kymaKeyOf,
  rotationKeys,
  type RotationRecord,
  type Straggler,
} from '../../operations/watcher/rules/rotation-record.js';
import { lagOf, notChecked, type RuntimeEvidence } from '../../operations/watcher/rules/stragglers.js';
import { annotate } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf } from '../../lib/errors.js';
import { refOf } from '../kyma/report.js';
import type { Runtimes } from '../kyma/runtimes.js';
import type { Issuer } from './issuer.js';
import { bundleHoldsRoot, signerOf, type Trust } from './trust.js';

export interface EvidenceDeps {
  controlPlane: KubeClient;
  runtimes: Pick<Runtimes, 'require'>;
  issuer: Issuer;
  syncNamespace: string;
}

interface WebhookConfiguration extends KubeObject {
  webhooks?: { clientConfig: { caBundle?: string } }[];
}

interface Deployment extends KubeObject {
  spec?: { replicas?: number; template?: { metadata?: { labels?: Record<string, string> } } };
}

const checksAtOnce = 32;
/** Runtimes that a round has not reached in this time are left to the next round. */
const roundMs = 30_000;

async function checkHealth(
  deps: EvidenceDeps,
  kyma: Kyma,
  trust: Trust,
  rotation: RotationRecord,
): Promise<RuntimeEvidence> {
  const { client: runtime } = await deps.runtimes.require(refOf(kyma));
  const [secret, configuration] = await Promise.all([
    runtime.get<Secret>(idOf(kinds.Secret, webhookSecretName, deps.syncNamespace)),
    runtime.get<WebhookConfiguration>(idOf(kinds.ValidatingWebhookConfiguration, webhookName)),
  ]);
  const callers = configuration?.webhooks?.map(({ clientConfig }) => clientConfig.caBundle) ?? [];
  const trusts = [secret?.data?.['ca.crt'], ...callers].every((bundle) => bundleHoldsRoot(bundle, trust));
  const sighting = { hasWatcher: !!secret, trusts };
  if (!trusts || rotation.stage === 'Spreading') return sighting;

  const [issued, deployment] = await Promise.all([
    deps.issuer.assess(kyma, trust),
    runtime.get<Deployment>(idOf(kinds.Deployment, webhookName, deps.syncNamespace)),
  ]);
  const isRunning =
    !!deployment &&
    secret?.data?.['tls.crt'] === issued.secret?.data?.['tls.crt'] &&
    deployment.spec?.template?.metadata?.labels?.[restartLabel] === issued.secret?.metadata.resourceVersion &&
    !whyUnready(deployment);
  const isNew = !issued.rotate && signerOf(issued.secret, trust) === 'root';
  return { ...sighting, certificate: { isNew, isRunning } };
}

/** Those of the Kymas that do not pass the check of the rotation's stage. A failed read never passes. */
export async function findStragglers(
  deps: EvidenceDeps,
  kymas: Kyma[],
  trust: Trust,
  rotation: RotationRecord,
): Promise<Straggler[]> {
  const deadline = Date.now() + roundMs;

  async function check(kyma: Kyma): Promise<string | undefined> {
    if (Date.now() > deadline) return notChecked;
    const why = await checkHealth(deps, kyma, trust, rotation).then(lagOf, classOf);
    // No run will update a held or skipped Kyma, and nothing may be written to it.
    if (holdOf(kyma)) return why && 'Held';
    if (isLeftAlone(kyma)) return why && 'Skipped';
    if (!why)
      await annotate(deps.controlPlane, kyma, { [rotationKeys.evidence]: evidenceFor(rotation) }, 'pawl');
    return why;
  }

  // Shuffle the order, so that runtimes which hang cannot keep the same others from being checked.
  const unproven = kymas
    .filter((kyma) => !hasEvidence(kyma, rotation))
    .map((kyma) => ({ kyma, order: Math.random() }))
    .sort((a, b) => a.order - b.order);
  const found = await mapLimited(unproven, checksAtOnce, async ({ kyma }) => {
    const why = await check(kyma);
    return why ? [{ kyma: kymaKeyOf(kyma), why }] : [];
  });
  return found.flat();
}
