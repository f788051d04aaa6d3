// Encrypts small records with the landscape's backup key.
import { createCipheriv, createDecipheriv, createHash, randomBytes } from 'node:crypto';
import { PawlError } from '../../../lib/errors.js';

export const cipher = 'aes-256-gcm';
export const [keyBytes, ivBytes, tagBytes] = [32, 12, 16];

/** New records are sealed with the first key. The others only open older records. */
export type Keyring = Buffer[];

const idOf = (key: Buffer): Buffer => createHash('sha256').update(key).digest().subarray(0, 8);

export const damaged = (what: string, why: string): PawlError =>
  new PawlError('SnapshotDamaged', `${what} cannot be read: ${why}`);

/** The record's name is authenticated too, so that one shoot's record cannot pass for another's. */
export function seal([key]: Keyring, name: string, record: unknown): Buffer {
  if (!key) throw new PawlError('SecretMissing', 'there is no backup key');
  const iv = randomBytes(ivBytes);
  const encrypting = createCipheriv(cipher, key, iv).setAAD(Buffer.from(name));
  const body = [encrypting.update(JSON.stringify(record)), encrypting.final()];
  return Buffer.concat([idOf(key), iv, ...body, encrypting.getAuthTag()]);
}

export function unseal<T>(keyring: Keyring, name: string, sealed: Buffer): T {
  const key = keyring.find((each) => idOf(each).equals(sealed.subarray(0, 8)));
  if (!key) throw damaged(name, 'it was not encrypted with any of the backup keys');
  try {
    const decrypting = createDecipheriv(cipher, key, sealed.subarray(8, 8 + ivBytes), {
      authTagLength: tagBytes,
    });
    decrypting.setAAD(Buffer.from(name)).setAuthTag(sealed.subarray(-tagBytes));
    const text = [decrypting.update(sealed.subarray(8 + ivBytes, -tagBytes)), decrypting.final()];
    return JSON.parse(Buffer.concat(text).toString()) as T;
  } catch {
    throw damaged(name, 'it is damaged');
  }
}
