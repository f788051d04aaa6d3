import { PawlError } from '../errors.js';

export type OciErrorClass =
  | 'RegistryUnreachable'
  | 'RegistryDenied'
  | 'RegistryError'
  | 'ArtifactNotFound'
  | 'DigestMismatch'
  | 'LimitExceeded'
  | 'InvalidArtifact'
  | 'InvalidReference'
  | 'InvalidCredentials';

/** These errors are always retryable, because a registry can recover without any control plane event. */
export class OciError extends PawlError {
  constructor(errorClass: OciErrorClass, message: string, cause?: unknown) {
    super(errorClass, message, { cause });
  }
}

export const KiB = 1024;
export const MiB = 1024 * KiB;

const formatBytes = (bytes: number): string =>
  bytes % MiB === 0 ? `${bytes / MiB} MiB` : bytes % KiB === 0 ? `${bytes / KiB} KiB` : `${bytes} bytes`;

export const tooLarge = (what: string, limitBytes: number): OciError =>
  new OciError('LimitExceeded', `${what} is larger than the limit of ${formatBytes(limitBytes)}`);
