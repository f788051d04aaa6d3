export { certificatesIn, dropExpired, joinBundle, splitBundle } from './bundle.js';
export { certify, createAuthority, issue } from './issue.js';
export { describeCertificate, isSignedBy, namesHost, type CertificateDescription } from './describe.js';
export { generateKey } from './keys.js';
export { renewalTime, whyReissue, type WantedCertificate } from './reissue.js';
export {
  describeRequest,
  requestedKeyOf,
  signingRequestFor,
  type RequestDescription,
} from './signing-request.js';
export type { CertificateRequest, KeyPair, Subject, Usage } from './types.js';
