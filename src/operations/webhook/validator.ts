import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ownWiring, validatorPath } from './rules/own-wiring.js';
import { validateTemplate } from './rules/template-validator.js';
import type { WebhookWiring } from './rules/types.js';
import { namesOf } from './rules/wiring.js';
import { parseAddress } from '../../lib/address.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import { followCertificateFiles, followCertificateSecret } from './serving-certificate.js';
import { createAdmissionServer } from './admission-server.js';
import type { StarterEnvironment } from '../../engine/definition.js';
import type { WebhookFlags } from './flags.js';

/** Lifecycle Manager's installation brings a Service, a configuration and a mounted certificate of its own. */
const isMounted = ({ 'webhook-cert-dir': dir }: WebhookFlags): boolean =>
  dir !== '' && existsSync(join(dir, 'tls.crt'));

export const wiresItself = (flags: WebhookFlags): boolean => flags['enable-webhooks'] && !isMounted(flags);

export const ownWiringFor = (flags: WebhookFlags): WebhookWiring =>
  ownWiring({
    namespace: flags['webhook-namespace'],
    url: flags['webhook-url'] || undefined,
    owner: flags['webhook-owner'] || undefined,
    service: {
      selector: Object.fromEntries(flags['webhook-pod-selector'].map((label) => label.split('='))),
      port: flags['webhook-service-port'],
      targetPort: parseAddress(flags['webhook-bind-address'])?.port,
    },
  });

/** It is never closed: under `failurePolicy: Fail` it should answer until the process has gone. */
export async function serve(environment: StarterEnvironment<WebhookFlags>): Promise<void> {
  const { flags, log } = environment;
  if (flags['webhook-owner'] && isMounted(flags)) {
    throw new PawlError(
      'InvalidFlag',
      '--webhook-owner cannot be honoured: with a certificate in --webhook-cert-dir, Pawl writes no configuration',
    );
  }
  const server = createAdmissionServer(
    (path) => (path === validatorPath ? validateTemplate : undefined),
    log,
  );
  const { servingSecret: name, namespace } = namesOf(ownWiringFor(flags));
  if (isMounted(flags)) await followCertificateFiles(server, flags['webhook-cert-dir'], environment);
  else await followCertificateSecret(server, { name, namespace }, environment);

  const address = flags['webhook-bind-address'];
  await once(server.listen(parseAddress(address)), 'listening').catch((error: unknown) => {
    throw new PawlError(
      'InvalidFlag',
      `cannot listen on --webhook-bind-address=${address}: ${messageOf(error)}`,
    );
  });
}
