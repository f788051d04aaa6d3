import { idOf, kinds, secretData } from '../../../lib/kube/objects.js';
import { isConflict } from '../../../lib/kube/errors.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { PawlError } from '../../../lib/errors.js';
import { asPawl } from './common.js';

const managed = { 'managed-by': 'secrets-manager', 'manager-identity': 'gardenlet' };
const configLabel = 'checksum-of-config';
const renewalsLabel = 'pawl.dev/renewals';

export interface SecretRecipe {
  /** The logical name, which is the prefix of the Secret's name. */
  name: string;
  /** Any change to this value creates a new Secret. */
  config: unknown;
  labels?: Record<string, string>;
  isDue?(existing: Secret): boolean;
  make(): Promise<Record<string, string>> | Record<string, string>;
}

export const notInitialized = (name: string): PawlError =>
  new PawlError('NotFound', `the shoot's "${name}" is missing: secrets management has not been initialized`);

const renewalsOf = (secret: Secret): number => Number(secret.metadata.labels?.[renewalsLabel] ?? 0);

/**
 * The generated Secrets of one seed namespace. They are immutable, and each one's name follows from its
 * recipe: a change rolls the pods that mount it, and two workers that make the same one end up sharing it.
 */
export class SecretStore {
  private constructor(
    private readonly seed: KubeClient,
    private readonly namespace: string,
    readonly secrets: Secret[],
  ) {}

  static async open(seed: KubeClient, namespace: string): Promise<SecretStore> {
    return new SecretStore(
      seed,
      namespace,
      await seed.list<Secret>(kinds.Secret, { namespace, labels: managed }),
    );
  }

  named(name: string): Secret[] {
    return this.secrets.filter(({ metadata }) => metadata.labels?.name === name);
  }

  async ensure({ name, config, labels, isDue, make }: SecretRecipe): Promise<Secret> {
    const checksum = digestOf(config);
    const [latest] = this.named(name)
      .filter(({ metadata }) => metadata.labels?.[configLabel] === checksum)
      .sort((a, b) => renewalsOf(b) - renewalsOf(a));
    if (latest && !isDue?.(latest)) return latest;

    const renewals = latest ? renewalsOf(latest) + 1 : 0;
    const id = idOf(kinds.Secret, `${name}-${digestOf([checksum, renewals], 8)}`, this.namespace);
    const allLabels = {
      ...labels,
      ...managed,
      name,
      [configLabel]: checksum,
      [renewalsLabel]: String(renewals),
    };
    const secret = await this.create({
      ...id,
      metadata: { ...id.metadata, labels: allLabels },
      immutable: true,
      data: secretData(await make()),
    });
    this.secrets.push(secret);
    return secret;
  }

  /** Ensures a Secret with exactly these files. */
  ensureFiles(name: string, files: Record<string, string>): Promise<Secret> {
    return this.ensure({ name, config: files, make: () => files });
  }

  private async create(secret: Secret): Promise<Secret> {
    try {
      return await this.seed.create<Secret>(secret, asPawl);
    } catch (error) {
      const winner = isConflict(error) ? await this.seed.get<Secret>(secret) : undefined;
      if (!winner) throw error;
      return winner;
    }
  }
}
