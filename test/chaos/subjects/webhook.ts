import { createPrivateKey, X509Certificate } from 'node:crypto';
import { expect } from 'vitest';
import { describe, isDeleting, secretData, secretText } from '../../../src/lib/kube/objects.js';
import { createAuthority } from '../../../src/lib/pki/index.js';
import type { StandIn } from '../../../src/sandbox/types.js';
import { denyAnnotation, standInWebhookPod } from '../../../src/sandbox/webhook/pods.js';
import { authoritiesIn, teamIn } from '../../e2e/webhooks/team.js';
import type { World } from '../../support/index.js';
import type { Dice } from '../dice.js';
import { assertGone, assertSettled, type Subject } from './subject.js';

export const webhookPods: StandIn = { name: 'webhook-pods', podRunners: () => [standInWebhookPod] };

export type Vandal = Awaited<ReturnType<typeof webhookSubject>>['vandal'];

const name = 'guarded';

/** Judged by Node's own X.509 code, and not by Pawl's. */
function expectValidChain(authority, serving, configuration) {
  const [ca, leaf] = [authority, serving].map((secret) => new X509Certificate(secretText(secret, 'tls.crt')));
  expect(leaf.verify(ca.publicKey), 'the CA signed the certificate').toBe(true);
  expect(leaf.checkPrivateKey(createPrivateKey(secretText(serving, 'tls.key'))), 'its key fits').toBe(true);
  expect(leaf.checkHost(`${name}-svc.${name}.svc`), 'it names the Service').toBeDefined();
  expect(Date.parse(leaf.validFrom)).toBeLessThan(Date.now());
  expect(Date.parse(leaf.validTo)).toBeGreaterThan(Date.now());
  expect(atob(configuration.webhooks[0].clientConfig.caBundle)).toBe(secretText(authority, 'ca.crt'));
  const trusted = authoritiesIn(configuration).map((each) => new X509Certificate(each).fingerprint256);
  expect(trusted, 'the caBundle has the CA').toContain(ca.fingerprint256);
}

/** A team's webhook, which ends wired. The vandal edits and deletes what Pawl has made for it. */
export async function webhookSubject(world: World) {
  const { client } = world.controlPlane;
  const team = await teamIn(world, name);
  const { ids, spec } = team;
  const made = [ids.authority, ids.serving, ids.service, ids.configuration];
  await team.deploy();
  let timeoutSeconds: number | undefined;

  async function wire(seconds: number) {
    await team.wire({ timeoutSeconds: seconds });
    timeoutSeconds = seconds;
  }

  const subject: Subject = {
    workflowId: team.workflowId,
    restMs: 3000,
    life: [
      { name: 'wiring applied', make: () => wire(10) },
      {
        name: 'wiring deleted',
        make: () => client.delete(ids.wiring).then(() => (timeoutSeconds = undefined)),
        next: 'when converged',
        neverLast: true,
      },
      { name: 'wiring applied', make: () => wire(10) },
      { name: 'wiring edited', make: () => wire(5) },
    ],

    async expectConverged() {
      const wiring = await client.get(ids.wiring);
      if (!timeoutSeconds) return assertGone(wiring);
      assertSettled(wiring);
      expect(wiring.status).toMatchObject({ state: 'Ready', observedGeneration: wiring.metadata.generation });
      const objects = await Promise.all(made.map((id) => client.get(id)));
      made.forEach((id, index) => expect(objects[index], describe(id)).toBeDefined());
      const [authority, serving, service, configuration] = objects;
      expect(service.spec.selector).toEqual(spec.service.selector);
      expect(configuration.webhooks).toMatchObject([
        { rules: spec.rules, failurePolicy: 'Fail', timeoutSeconds },
      ]);
      expectValidChain(authority, serving, configuration);
      // The API server really calls the backend, and trusts it.
      const answer = await team.request(undefined, { [denyAnnotation]: 'asked to' }).catch(String);
      expect(String(answer)).toContain('denied the request: asked to');
    },
    mayRemain: () => !!timeoutSeconds,
  };

  const foreign = () => createAuthority({ commonName: 'foreign', lifetimeMs: 365 * 86_400_000 });
  async function foreignPair() {
    const { certificate, key } = await foreign();
    return { data: secretData({ 'tls.crt': certificate, 'tls.key': key }) };
  }
  async function foreignBundle({ webhooks: [entry] }) {
    const clientConfig = { ...entry.clientConfig, caBundle: btoa((await foreign()).certificate) };
    return { webhooks: [{ ...entry, clientConfig }] };
  }
  const edits = [
    ['another CA', ids.authority, foreignPair],
    ['another certificate', ids.serving, foreignPair],
    ['another selector', ids.service, () => ({ spec: { selector: { app: 'nobody' } } })],
    ['another caBundle', ids.configuration, foreignBundle],
    ['no rules', ids.configuration, ({ webhooks: [entry] }) => ({ webhooks: [{ ...entry, rules: [] }] })],
  ] as const;

  /** Answers what it hit, or nothing if the object is not there now. */
  async function strike(id, what: string, act: (live) => Promise<unknown>) {
    const live = await client.get(id).catch(() => undefined);
    if (!live || isDeleting(live)) return undefined;
    return act(live).then(
      () => `${describe(id)} ${what}`,
      () => undefined,
    );
  }

  const vandal = {
    edit(dice: Dice) {
      const [what, id, patchFor] = dice.pick(edits);
      return strike(id, `got ${what}`, async (live) =>
        client.patch(id, await patchFor(live), { manager: 'a-vandal' }),
      );
    },
    delete(dice: Dice) {
      const id = dice.pick(made);
      return strike(id, 'was deleted', () => client.delete(id));
    },
  };
  return { ...subject, vandal };
}
