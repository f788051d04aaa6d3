import { secretText } from '../../../lib/kube/objects.js';
import {
  authorityNames,
  missingEpoch,
  trustOf,
  type AuthorityName,
  type Trust,
} from '../../../operations/shoot/rules/control-plane/authorities.js';
import {
  renewBeforeMs,
  type CertificateSpec,
} from '../../../operations/shoot/rules/control-plane/certificates.js';
import type { Secret } from '../../../lib/kube/types.js';
import { createAuthority, issue, joinBundle, renewalTime, type KeyPair } from '../../../lib/pki/index.js';
import { PawlError } from '../../../lib/errors.js';
import type { SeedContext } from './common.js';
import { SecretStore } from './secret-store.js';
import type { ShootDescription } from './types.js';

const epochLabel = 'last-rotation-initiation-time';
export const tenYearsMs = 3650 * 24 * 3_600_000;

export interface Authority extends KeyPair {
  secretName: string;
  epoch: number;
}

export const pairIn = (secret: Secret, prefix: 'ca' | 'tls'): KeyPair => ({
  certificate: secretText(secret, `${prefix}.crt`) ?? '',
  key: secretText(secret, `${prefix}.key`) ?? '',
});

const notInitialized = (name: string): PawlError =>
  new PawlError('NotFound', `the shoot's "${name}" is missing: secrets management has not been initialized`);

/** One shoot's CAs and the certificates they sign, according to its rotation phase. */
export class ShootPki {
  private constructor(
    readonly store: SecretStore,
    private readonly rotation: ShootDescription['rotation'],
    private readonly lifetimeMs: number,
  ) {}

  static async open({ seed, settings }: SeedContext, shoot: ShootDescription): Promise<ShootPki> {
    const store = await SecretStore.open(seed, shoot.technicalId);
    return new ShootPki(store, shoot.rotation, settings.certificateValidityMs);
  }

  /** Returns every generation of the CA that still exists, newest first. */
  authorities(name: AuthorityName): Authority[] {
    return this.store
      .named(name)
      .map((secret) => ({
        ...pairIn(secret, 'ca'),
        secretName: secret.metadata.name,
        epoch: Number(secret.metadata.labels?.[epochLabel] ?? 0),
      }))
      .sort((a, b) => b.epoch - a.epoch);
  }

  async ensureAuthority(name: AuthorityName): Promise<void> {
    const epoch = missingEpoch(this.authorities(name), this.rotation);
    if (epoch === undefined) return;
    await this.store.ensure({
      name,
      config: { name, epoch },
      labels: { [epochLabel]: String(epoch), persist: 'true' },
      async make() {
        const { certificate, key } = await createAuthority({
          commonName: authorityNames[name],
          lifetimeMs: tenYearsMs,
        });
        return { 'ca.crt': certificate, 'ca.key': key };
      },
    });
  }

  trust(name: AuthorityName): Trust<Authority> {
    const trust = trustOf(this.authorities(name), this.rotation);
    if (!trust) throw notInitialized(name);
    return trust;
  }

  bundleText(name: AuthorityName): string {
    return joinBundle(this.trust(name).trusted.map(({ certificate }) => certificate));
  }

  bundle(name: AuthorityName): Promise<Secret> {
    return this.store.ensureFiles(`${name}-bundle`, { 'bundle.crt': this.bundleText(name) });
  }

  certificate({ name, authority, signer, request }: CertificateSpec): Promise<Secret> {
    const issuer = this.trust(authority)[signer];
    const { lifetimeMs } = this;
    const renewal = { lifetimeMs, renewBeforeMs: renewBeforeMs(lifetimeMs) };
    return this.store.ensure({
      name,
      config: { request, lifetimeMs, issuer: issuer.certificate },
      isDue: (secret) => renewalTime(pairIn(secret, 'tls').certificate, renewal, issuer) <= new Date(),
      async make() {
        const { certificate, key } = await issue(issuer, { ...request, lifetimeMs });
        return { 'tls.crt': certificate, 'tls.key': key };
      },
    });
  }

  /** One of the keys that are made once and never replaced. */
  key(name: string): Secret {
    const [secret] = this.store.named(name);
    if (!secret) throw notInitialized(name);
    return secret;
  }
}
