export { dropExpired, joinBundle, splitBundle } from './bundle.js';
<<<<<<< HEAD
export { describeCertificate, isSignedBy, type CertificateDescription } from './describe.js';
export { certify, createAuthority, issue } from './issue.js';
=======
export { describeCertificate, isSignedBy, namesHost, type CertificateDescription } from './describe.js';
export { createAuthority, issue } from './issue.js';
>>>>>>> 80851b5 (wip)
export { generateKey } from './keys.js';
export { renewalTime, whyReissue, type ReissueReason, type WantedCertificate } from './reissue.js';
export { requestedKeyOf, signingRequestFor } from './signing-request.js';
export type { AuthorityRequest, CertificateRequest, KeyPair, KeyType, Subject, Usage } from './types.js';
