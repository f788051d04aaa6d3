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
import type { RotationState } from '../../../operations/shoot/rules/control-plane/description.js';
import type { Secret } from '../../../lib/kube/types.js';
import { createAuthority, issue, joinBundle, renewalTime, type KeyPair } from '../../../lib/pki/index.js';
import type { SeedContext } from './common.js';
import { notInitialized, SecretStore, type SecretRecipe } from './secret-store.js';
import type { ShootDescription } from './types.js';

const epochLabel = 'last-rotation-initiation-time';
export const keyNames = { serviceAccount: 'service-account-key', ssh: 'ssh-keypair' } as const;
export const signsKey = 'pawl.dev/signs';
export const tenYearsMs = 3650 * 24 * 3_600_000;

export interface Authority extends KeyPair {
  secretName: string;
  epoch: number;
}

export const pairIn = (secret: Secret, prefix: 'ca' | 'tls'): KeyPair => ({
  certificate: secretText(secret, `${prefix}.crt`) ?? '',
  key: secretText(secret, `${prefix}.key`) ?? '',
});

const epochOf = ({ metadata }: Secret): number => Number(metadata.labels?.[epochLabel] ?? 0);

/** The rotation that governs a CA or key pair. */
function rotationFor({ rotation, keyRotations }: ShootDescription, name: string): RotationState | undefined {
  if (name === keyNames.serviceAccount) return keyRotations?.serviceAccountKey;
  return name === keyNames.ssh ? keyRotations?.sshKeypair : rotation;
}

/** One shoot's CAs, certificates and key pairs, according to their rotation phases. */
export class ShootPki {
  private constructor(
    readonly store: SecretStore,
    private readonly shoot: ShootDescription,
    private readonly lifetimeMs: number,
  ) {}

  static async open({ seed, settings }: SeedContext, shoot: ShootDescription): Promise<ShootPki> {
    const store = await SecretStore.open(seed, shoot.technicalId);
    return new ShootPki(store, shoot, settings.certificateValidityMs);
  }

  /** Returns every generation of the CA that still exists, newest first. */
  authorities(name: AuthorityName): Authority[] {
    return this.store
      .named(name)
      .map((secret) => ({
        ...pairIn(secret, 'ca'),
        secretName: secret.metadata.name,
        epoch: epochOf(secret),
      }))
      .sort((a, b) => b.epoch - a.epoch);
  }

  /** Makes the generation of a CA or key pair that its rotation phase asks for, unless that exists. */
  async ensureGeneration(name: string, make: SecretRecipe['make']): Promise<void> {
    const existing = this.store.named(name).map((secret) => ({ epoch: epochOf(secret) }));
    const epoch = missingEpoch(existing, rotationFor(this.shoot, name));
    if (epoch === undefined) return;
    const labels = { [epochLabel]: String(epoch), persist: 'true' };
    await this.store.ensure({ name, config: { name, epoch, salt: this.shoot.keySalt }, labels, make });
  }

  ensureAuthority(name: AuthorityName): Promise<void> {
    return this.ensureGeneration(name, async () => {
      const { certificate, key } = await createAuthority({
        commonName: authorityNames[name],
        lifetimeMs: tenYearsMs,
      });
      return { 'ca.crt': certificate, 'ca.key': key };
    });
  }

  trust(name: AuthorityName): Trust<Authority> {
    const trust = trustOf(this.authorities(name), this.shoot.rotation);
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

  keys(name: string): Trust<Secret> {
    const generations = this.store.named(name).map((secret) => ({ secret, epoch: epochOf(secret) }));
    const trust = trustOf(generations, rotationFor(this.shoot, name));
    if (!trust) throw notInitialized(name);
    const { newest, established, trusted } = trust;
    return {
      newest: newest.secret,
      established: established.secret,
      trusted: trusted.map(({ secret }) => secret),
    };
  }

  /** A new service account key signs only once every API server verifies with it. */
  signingKey(): Secret {
    const { newest, established } = this.keys(keyNames.serviceAccount);
    const preparing = this.shoot.keyRotations?.serviceAccountKey?.phase === 'Preparing';
    return preparing && !newest.metadata.annotations?.[signsKey] ? established : newest;
  }
}
