import { authorityInputs, type AuthorityPlan } from '../../operations/watcher/rules/authority.js';
import { rotationDetails } from '../../operations/watcher/rules/gated-rotation.js';
import { authorityRef, rootSecretId } from '../../operations/watcher/rules/names.js';
import type { AuthoritySettings } from '../../operations/watcher/rules/settings.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { workflowIdOf, type ObjectRef, type SpecDigests } from '../../engine/operation.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { expiriesIn } from '../runner/expiry.js';
import type { OperationHandler } from '../../engine/handler.js';
import type { Authority } from './authority.js';

export interface AuthorityActivities {
  renewAuthority(): Promise<void>;
  updateTrustBundle(): Promise<void>;
  switchGatewayCertificate(): Promise<void>;
}

export const createAuthorityActivities = (authority: Authority): AuthorityActivities => ({
  renewAuthority: () => authority.renew(),
  updateTrustBundle: () => authority.trust(),
  switchGatewayCertificate: () => authority.serve(),
});

// There is only one CA. A run under another name must not act on it, or it could bypass a hold.
const isAuthority = (ref: ObjectRef): boolean => workflowIdOf(ref) === workflowIdOf(authorityRef);
const nothingToDo: AuthorityPlan = {
  operation: 'Rotate',
  inputs: '',
  renew: false,
  trust: false,
  serve: false,
};

const specDigestsOf = (root: Secret): SpecDigests => ({ certificate: digestOf(root.data?.['tls.crt']) });

interface AuthorityHandlerDeps {
  controlPlane: KubeClient;
  authority: Authority;
  settings: AuthoritySettings;
}

export function createAuthorityHandler(deps: AuthorityHandlerDeps): OperationHandler<Secret, AuthorityPlan> {
  const { controlPlane, authority, settings } = deps;

  async function plan(): Promise<AuthorityPlan> {
    const secrets = await authority.read();
    const work = authority.workFor(secrets);
    const gate = authority.gateFacts(secrets);
    const timed = work.switchAt && !work.serve ? { 'Gateway switches at': work.switchAt } : undefined;
    return {
      operation: 'Rotate',
      inputs: authorityInputs(secrets.root, secrets.gateway, settings),
      ...work,
      // The same key across plans keeps the rotation's finished steps visible.
      resumeKey: gate?.authority,
      details: gate ? rotationDetails(gate, work.rotation) : timed,
    };
  }

  return {
    home: controlPlane,
    read: async (ref) => (isAuthority(ref) ? controlPlane.get<Secret>(rootSecretId) : undefined),
    specDigests: (root) => Promise.resolve(specDigestsOf(root)),
    // The run itself creates and renews the CA, so a hold goes by the Secret as it is now, not as planned.
    basisAtHold: (root) => Promise.resolve({ specs: specDigestsOf(root), deleting: isDeleting(root) }),
    certificateExpiries: () => [authority.read().then(({ root, gateway }) => expiriesIn(root, gateway))],
    plan: async (ref) => (isAuthority(ref) ? plan() : nothingToDo),
    // A Secret has no status to write.
    report: () => Promise.resolve(),
    sweep: {
      list: () => Promise.resolve([authorityRef]),
      async probe() {
        const hasWork = await plan().then(
          ({ renew, trust, serve, rotation }) => renew || trust || serve || !!rotation,
          () => true,
        );
        return hasWork ? [{ ref: authorityRef, reason: 'the CA or its bundle needs attention' }] : [];
      },
    },
  };
}
