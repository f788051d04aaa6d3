// Finds what Cosign has attached to an image, in its older format and as bundles, and checks it by key.
import { createHash, type KeyObject } from 'node:crypto';
import { BUNDLE_V03_MEDIA_TYPE, bundleFromJSON } from '@sigstore/bundle';
import { toSignedEntity, Verifier } from '@sigstore/verify';
import { z } from 'zod';
import { checkedDigest, type ContentDescriptor, ignoreMissing, type OciClient, tagFor } from './client.js';
import type { Credential } from './credentials.js';
import { MiB, OciError } from './errors.js';
import type { Reference } from './reference.js';

const hashNames = { sha256: 'SHA2_256', sha384: 'SHA2_384', sha512: 'SHA2_512' };
export type Hash = keyof typeof hashNames;

export interface Signer {
  key: KeyObject;
  hash: Hash;
}

/** Answers the type of what the signer says about the image, or undefined if it is not theirs about it. */
type Evidence = (signer: Signer) => string | undefined;

const maxAttachments = 100;
/** An attestation may hold a whole bill of materials. */
const attachmentLimitBytes = 32 * MiB;
const bundleType = 'application/vnd.dev.sigstore.bundle';
const emptyType = 'application/vnd.oci.empty.v1+json';
const signatureAnnotation = 'dev.cosignproject.cosign/signature';
/** In a bundle, a signature is a statement of this type. */
const signatureType = 'https://sigstore.dev/cosign/sign/v1';

/** The short names that `cosign attest --type` takes. */
const predicateTypes = new Map([
  ['custom', 'https://cosign.sigstore.dev/attestation/v1'],
  ['vuln', 'https://cosign.sigstore.dev/attestation/vuln/v1'],
  ['slsaprovenance', 'https://slsa.dev/provenance/v0.2'],
  ['slsaprovenance02', 'https://slsa.dev/provenance/v0.2'],
  ['slsaprovenance1', 'https://slsa.dev/provenance/v1'],
  ['spdx', 'https://spdx.dev/Document'],
  ['spdxjson', 'https://spdx.dev/Document'],
  ['cyclonedx', 'https://cyclonedx.org/bom'],
  ['link', 'https://in-toto.io/Link/v1'],
  ['openvex', 'https://openvex.dev/ns'],
]);

const claimSchema = z.object({
  critical: z.object({ image: z.object({ 'docker-manifest-digest': z.string() }) }),
});
const envelopeSchema = z.looseObject({
  payloadType: z.literal('application/vnd.in-toto+json'),
  payload: z.string(),
});
const statementSchema = z.object({
  predicateType: z.string(),
  subject: z.array(z.object({ digest: z.record(z.string(), z.string()) })),
});

const parse = <T>(content: Buffer, schema: z.ZodType<T>): T => schema.parse(JSON.parse(content.toString()));

/** Throws unless the key made the signature. A key needs no certificate, log entry or timestamp. */
function verify(content: object, key: KeyObject, artifact?: Buffer): void {
  const verificationMaterial = { publicKey: { hint: '' } };
  const bundle = bundleFromJSON({ mediaType: BUNDLE_V03_MEDIA_TYPE, verificationMaterial, ...content });
  const authorities = { certificateAuthorities: [], timestampAuthorities: [], tlogs: [], ctlogs: [] };
  new Verifier(
    { ...authorities, publicKey: () => ({ publicKey: key, validFor: () => true }) },
    { tlogThreshold: 0, ctlogThreshold: 0, timestampThreshold: 0 },
  ).verify(toSignedEntity(bundle, artifact));
}

const ofSignature =
  (payload: Buffer, signature: string | undefined, digest: string): Evidence =>
  ({ key, hash }) => {
    const messageDigest = {
      algorithm: hashNames[hash],
      digest: createHash(hash).update(payload).digest('base64'),
    };
    verify({ messageSignature: { messageDigest, signature } }, key, payload);
    const signed = parse(payload, claimSchema).critical.image['docker-manifest-digest'];
    return signed === digest ? signatureType : undefined;
  };

const ofEnvelope =
  (read: () => z.infer<typeof envelopeSchema>, digest: string): Evidence =>
  ({ key, hash }) => {
    // The library checks envelopes with SHA-256 only.
    if (hash !== 'sha256') return undefined;
    const dsseEnvelope = read();
    verify({ dsseEnvelope }, key);
    const { subject, predicateType } = parse(Buffer.from(dsseEnvelope.payload, 'base64'), statementSchema);
    const [algorithm = '', hex] = digest.split(':');
    return subject.some((each) => each.digest[algorithm] === hex) ? predicateType : undefined;
  };

/** Anyone who can push may attach anything, so what is malformed or forged is merely no evidence. */
function typeOf(evidence: Evidence, signer: Signer): string | undefined {
  try {
    return evidence(signer);
  } catch {
    return undefined;
  }
}

export class Attachments {
  constructor(
    private readonly client: OciClient,
    private readonly image: Reference & { digest: string },
    private readonly credentials: Credential[],
  ) {}

  /** Looks for an attestation of one of the types or, without types, for a signature. */
  async whyNotSigned(signer: Signer, types: string[]): Promise<string | undefined> {
    const attests = types.length > 0;
    const wanted = attests ? types.map((type) => predicateTypes.get(type) ?? type) : [signatureType];
    let found = 0;
    for (const source of [this.tagged(attests), this.bundled()]) {
      for await (const evidence of source) {
        if (wanted.includes(typeOf(evidence, signer) ?? '')) return undefined;
        found += 1;
      }
    }
    if (attests) return `its key has made no attestation of the type ${types.join(' or ')} for this digest`;
    return found > 0 ? 'its key has made no signature for this digest' : 'the image is not signed';
  }

  private async *tagged(attests: boolean): AsyncGenerator<Evidence> {
    const { digest } = this.image;
    const tag = `${tagFor(digest)}.${attests ? 'att' : 'sig'}`;
    for (const layer of await this.layersOf({ tag, digest: undefined })) {
      const content = await this.read(layer);
      yield attests
        ? ofEnvelope(() => parse(content, envelopeSchema), digest)
        : ofSignature(content, layer.annotations?.[signatureAnnotation], digest);
    }
  }

  private async *bundled(): AsyncGenerator<Evidence> {
    const { digest } = this.image;
    const bundleSchema = z.object({ dsseEnvelope: envelopeSchema });
    // Some lists give the type of a bundle's empty config in place of its own.
    const referrers = (await this.client.referrers(this.image, digest, this.credentials)).filter(
      ({ artifactType }) =>
        !artifactType || artifactType === emptyType || artifactType.startsWith(bundleType),
    );
    for (const referrer of this.limited(referrers)) {
      const layers = await this.layersOf({ tag: undefined, digest: checkedDigest(referrer.digest) });
      const layer = layers.find(({ mediaType }) => mediaType?.startsWith(bundleType));
      const content = layer && (await this.read(layer));
      if (content) yield ofEnvelope(() => parse(content, bundleSchema).dsseEnvelope, digest);
    }
  }

  private async layersOf(name: Pick<Reference, 'tag' | 'digest'>): Promise<ContentDescriptor[]> {
    const found = await this.client.image({ ...this.image, ...name }, this.credentials).catch(ignoreMissing);
    return this.limited(found?.layers ?? []);
  }

  private read(layer: ContentDescriptor): Promise<Buffer> {
    return this.client.blob(this.image, layer, attachmentLimitBytes, this.credentials);
  }

  private limited(attachments: ContentDescriptor[]): ContentDescriptor[] {
    if (attachments.length <= maxAttachments) return attachments;
    throw new OciError('LimitExceeded', `it has more than the limit of ${maxAttachments} signatures`);
  }
}
