// How a shoot's objects are encrypted in etcd, and the three changes that lead from one way to another.
// Pods of the API server run two keyrings side by side while they roll, so each change has a precondition.
import { digestOf } from '../../../../lib/digest.js';
import { configurationProblem } from '../codes.js';
import type { Shoot } from '../types.js';

export interface EncryptionKey {
  /** `key<epoch>-<hash>`. It is stored in front of every object that the key encrypts. */
  name: string;
  secret: string;
}

const plain = 'identity';
type Cipher = EncryptionKey | typeof plain;

/** For each resource, every form that its stored objects may have. New ones are written in the first. */
export type Keyring = Map<string, Cipher[]>;

export interface Goal {
  resources: string[];
  key: EncryptionKey;
}

interface Configuration {
  resources: { resources: string[]; providers: { aescbc?: { keys: EncryptionKey[] } }[] }[];
}

export const configurationFile = 'encryption-configuration.yaml';
/** Plain objects are always readable, so the configuration does not say where some may still be left. */
const plainFile = 'partly-plain-resources';

/** The API server does not start with others, and a stored Shoot may name them. */
const isEncryptable = (resource: string): boolean =>
  /^[a-z][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*$/.test(resource) &&
  !/^(apiserveripinfo|service(ip|nodeport)allocations|[^.]+\.(extensions|events\.k8s\.io))$/.test(resource);

const listedIn = ({ spec }: Shoot): string[] =>
  [spec.kubernetes?.kubeAPIServer?.encryptionConfig?.resources ?? []].flat().map(String);

/** The resources to encrypt besides Secrets. */
export const encryptedResourcesOf = (shoot: Shoot): string[] =>
  [...new Set(listedIn(shoot))].filter((each) => each !== 'secrets' && isEncryptable(each)).sort();

export const unencryptableResourcesOf = (shoot: Shoot): string[] =>
  listedIn(shoot).filter((resource) => !isEncryptable(resource));

export const encryptionKeyOf = (epoch: number, secret: string): EncryptionKey => ({
  name: `key${epoch}-${digestOf(secret, 8)}`,
  secret,
});

export const epochOfKey = ({ name }: EncryptionKey): number => parseInt(name.slice('key'.length));

const keysIn = (ciphers: Cipher[]): EncryptionKey[] => ciphers.filter((cipher) => cipher !== plain);

export const newestKeyOf = (keyring: Keyring): EncryptionKey =>
  keysIn(keyring.get('secrets') ?? []).reduce((a, b) => (epochOfKey(b) > epochOfKey(a) ? b : a));

const distinct = (ciphers: Cipher[]): Cipher[] => [
  ...new Map(ciphers.map((cipher) => [cipher === plain ? plain : cipher.secret, cipher])).values(),
];

function changed(
  keyring: Keyring,
  added: Iterable<string>,
  change: (resource: string, ciphers: Cipher[]) => Cipher[],
): Keyring {
  const entries = [...new Set([...keyring.keys(), ...added])].map((resource): [string, Cipher[]] => [
    resource,
    distinct(change(resource, keyring.get(resource) ?? [plain])),
  ]);
  return new Map(entries.filter(([, ciphers]) => keysIn(ciphers).length > 0));
}

/** For a shoot that holds nothing yet. */
export const firstKeyring = ({ resources, key }: Goal): Keyring =>
  new Map(resources.map((resource) => [resource, [key]]));

/** Also reads with the goal's key. This is safe at any time. */
export const reading = (keyring: Keyring, { resources, key }: Goal): Keyring =>
  changed(keyring, resources, (resource, ciphers) =>
    resources.includes(resource) ? [...ciphers, key] : ciphers,
  );

/** Also reads whatever `other` could read. This too is safe at any time. */
export const merged = (keyring: Keyring, other: Keyring): Keyring =>
  changed(keyring, other.keys(), (resource, ciphers) => [...ciphers, ...(other.get(resource) ?? [plain])]);

/** Writes as the goal says. Every pod must already be `reading`. */
export const writing = (keyring: Keyring, { resources, key }: Goal): Keyring =>
  changed(keyring, [], (resource, ciphers) => [resources.includes(resource) ? key : plain, ...ciphers]);

/** The resources whose objects may be stored in another form than the one that is written. */
export const mixedResourcesOf = (keyring: Keyring): string[] =>
  [...keyring].flatMap(([resource, ciphers]) => (ciphers.length > 1 ? resource : [])).sort();

/** Forgets earlier forms. Every pod must be `writing`, and the mixed resources rewritten since. */
export const narrowed = (keyring: Keyring, { keepKeys }: { keepKeys: boolean }): Keyring =>
  changed(keyring, [], (_, ciphers) =>
    keepKeys && ciphers[0] !== plain ? keysIn(ciphers) : ciphers.slice(0, 1),
  );

export function filesOf(keyring: Keyring): Record<string, string> {
  const entries = [...keyring].sort(([a], [b]) => (a < b ? -1 : 1));
  const resources = entries.map(([resource, ciphers]) => {
    const providers = [{ aescbc: { keys: keysIn(ciphers) } }, { identity: {} }];
    return { resources: [resource], providers: ciphers[0] === plain ? providers.reverse() : providers };
  });
  const configuration = { apiVersion: 'apiserver.config.k8s.io/v1', kind: 'EncryptionConfiguration' };
  const partlyPlain = entries.flatMap(([resource, ciphers]) => (ciphers.includes(plain) ? resource : []));
  return {
    [configurationFile]: JSON.stringify({ ...configuration, resources }),
    ...(partlyPlain.length > 0 && { [plainFile]: partlyPlain.join(',') }),
  };
}

export const isSame = (a: Keyring, b: Keyring): boolean => digestOf(filesOf(a)) === digestOf(filesOf(b));

export function keyringIn(read: (file: string) => string | undefined): Keyring {
  const partlyPlain = read(plainFile)?.split(',') ?? [];
  try {
    const { resources: entries } = JSON.parse(read(configurationFile) ?? '') as Configuration;
    const keyring: Keyring = new Map();
    for (const { resources, providers } of entries) {
      const ciphers = providers.flatMap<Cipher>(({ aescbc }) => aescbc?.keys ?? plain);
      for (const resource of resources)
        keyring.set(resource, partlyPlain.includes(resource) ? ciphers : keysIn(ciphers));
    }
    newestKeyOf(keyring);
    return keyring;
  } catch {
    // The parser's own message would quote the text, which holds keys.
    throw configurationProblem(`${configurationFile} is not as Pawl wrote it: restore its Secret`);
  }
}
