import { createPublicKey } from 'node:crypto';

/** The `authorized_keys` line of an RSA key (RFC 4253, section 6.6). */
export function sshPublicKeyOf(privateKeyPem: string): string {
  const { e = '', n = '' } = createPublicKey(privateKeyPem).export({ format: 'jwk' });
  const integers = [e, n].map((text) => {
    const bytes = Buffer.from(text, 'base64url');
    // Integers are signed, so one whose first bit is set needs a zero in front.
    return bytes.readInt8() < 0 ? Buffer.concat([Buffer.alloc(1), bytes]) : bytes;
  });
  const fields = [Buffer.from('ssh-rsa'), ...integers].flatMap((field) => {
    const length = Buffer.alloc(4);
    length.writeUInt32BE(field.length);
    return [length, field];
  });
  return `ssh-rsa ${Buffer.concat(fields).toString('base64')}`;
}
