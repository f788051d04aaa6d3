/** A certificate and its private key, both in PEM. */
export interface KeyPair {
  certificate: string;
  key: string;
}

/** An RSA-4096 key takes seconds to make, so P-256 is the default everywhere. */
export type KeyType = 'P-256' | 'RSA-2048' | 'RSA-3072' | 'RSA-4096';

export type Usage = 'server' | 'client';

export interface Subject {
  organizations?: string[];
  organizationalUnits?: string[];
  localities?: string[];
  provinces?: string[];
  countries?: string[];
}

export interface AuthorityRequest {
  commonName: string;
  /** Counted from `notBefore` if that is given, otherwise from now. */
  lifetimeMs: number;
  dnsNames?: string[];
  ips?: string[];
  /** Default: a few minutes ago, for the sake of peers whose clocks are behind. */
  notBefore?: Date;
  keyType?: KeyType;
}

export interface CertificateRequest extends Omit<AuthorityRequest, 'commonName'> {
  commonName?: string;
  /** Kubernetes reads these as a client's groups. */
  organizations?: string[];
  subject?: Subject;
  /** Default: server and client. */
  usages?: Usage[];
}
