import { describe, idOf, secretText } from '../../lib/kube/objects.js';
import { certManager, type IssuerApi, issuerApiOf } from '../../operations/watcher/rules/certificates.js';
import { rootSecretId } from '../../operations/watcher/rules/names.js';
import { readWatcherSettings } from '../../operations/watcher/settings.js';
import { watcherIsOn } from '../../operations/kyma/flags.js';
import type { Condition, KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { describeCertificate } from '../../lib/pki/describe.js';
import type { Flags } from '../../process/flags/index.js';
import { formatAge } from '../fleet/render.js';
import { type Check, failed, type Finding, ok, type CheckContext } from './checks.js';
import { onControlPlane } from './control-plane.js';

interface Issuer extends KubeObject {
  /** cert-manager sets the conditions, and Gardener the other two. */
  status?: { conditions?: Condition[]; state?: string; message?: string };
}

export function judgeIssuer(id: KubeObject, issuer: Issuer | undefined): Finding {
  if (!issuer)
    return failed(`${describe(id)} does not exist`, 'Create it, or correct --self-signed-cert-issuer-name.');
  const { conditions, state, message } = issuer.status ?? {};
  const ready = conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status === 'True' || state === 'Ready') return ok(`${describe(id)} is ready`);
  return failed(
    `${describe(id)} is not ready: ${ready?.message ?? message ?? 'it has no status'}`,
    'Check that its controller is running, and that the CA Secret which it names exists.',
  );
}

async function checkExternal(cluster: KubeClient, api: IssuerApi, flags: Flags): Promise<Finding> {
  const { apiVersion } = api.kind;
  if (!(await cluster.discover(api.kind))) {
    const fix = 'Install that issuer, or run Pawl with --cert-management=builtin.';
    return failed(`the control plane does not serve Certificate in ${apiVersion}`, fix);
  }
  // cert-manager looks for an Issuer beside the Certificate.
  const namespace = flags[api === certManager ? 'istio-namespace' : 'self-signed-cert-issuer-namespace'];
  const id = idOf({ apiVersion, kind: 'Issuer' }, flags['self-signed-cert-issuer-name'], namespace);
  return judgeIssuer(id, await cluster.get<Issuer>(id));
}

export function judgeAuthority(pem: string | undefined, builtin: boolean, now: number): Finding {
  const fix = builtin
    ? 'A running Pawl makes and renews it. See what stops it with: pawl status --kind ca'
    : "Look at the CA's own Certificate, from which the issuer makes that Secret.";
  if (!pem) return failed(`there is no CA in ${describe(rootSecretId)}`, fix);
  const leftMs = describeCertificate(pem).notAfter.getTime() - now;
  return leftMs > 0
    ? ok(`the CA is valid for ${formatAge(leftMs)} more`)
    : failed(`the CA in ${describe(rootSecretId)} expired ${formatAge(-leftMs)} ago`, fix);
}

async function checkIssuer({ flags, controlPlane }: CheckContext): Promise<Finding> {
  const cluster = await controlPlane();
  const api = issuerApiOf(flags['cert-management']);
  const issuer = api ? await checkExternal(cluster, api, flags) : ok('built in');
  if (issuer.status !== 'ok') return issuer;
  const pem = secretText(await cluster.get<Secret>(rootSecretId), 'tls.crt');
  const authority = judgeAuthority(pem, !api, Date.now());
  return { ...authority, detail: `${issuer.detail}; ${authority.detail}` };
}

export function watcherChecks(checkContext: CheckContext): Check[] {
  const { flags } = checkContext;
  const common = { ...onControlPlane, off: !watcherIsOn(flags) && 'the watcher is off' };
  return [
    {
      ...common,
      name: 'Gateway',
      fix: 'Mend what the message names: Pawl does not start until then.',
      async run() {
        const { runtime } = await readWatcherSettings({
          flags,
          controlPlane: await checkContext.controlPlane(),
        });
        return ok(`runtimes are told to dial ${runtime.gateway.host}:${runtime.gateway.port}`);
      },
    },
    {
      ...common,
      name: 'Issuer',
      fix: `Check the control plane's health, and that ${describe(rootSecretId)} holds a certificate.`,
      run: () => checkIssuer(checkContext),
    },
  ];
}
