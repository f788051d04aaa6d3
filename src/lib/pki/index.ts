export { certificatesIn, dropExpired, joinBundle, splitBundle } from './bundle.js';
export { certify, createAuthority, issue } from './issue.js';
export { describeCertificate, isSignedBy, namesHost, type CertificateDescription } from './describe.js';
export { generateKey } from './keys.js';
export { renewalTime, whyReissue, type ReissueReason, type WantedCertificate } from './reissue.js';
export { requestedKeyOf, signingRequestFor } from './signing-request.js';
export type { AuthorityRequest, CertificateRequest, KeyPair, KeyType, Subject, Usage } from './types.js';
