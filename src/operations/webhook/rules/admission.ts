import { z } from 'zod';

const reviewSchema = z.object({
  apiVersion: z.enum(['admission.k8s.io/v1', 'admission.k8s.io/v1beta1']),
  request: z.object({ uid: z.string(), object: z.unknown().optional(), oldObject: z.unknown().optional() }),
});

export type AdmissionRequest = z.infer<typeof reviewSchema>['request'];

/** The Status that the API server hands on to whoever made the request. */
export interface Denial {
  code: number;
  reason: string;
  message: string;
  details?: object;
}

/** Returns undefined to admit the request. */
export type Validator = (request: AdmissionRequest) => Denial | undefined;

function parseReview(body: string): z.infer<typeof reviewSchema> | undefined {
  try {
    return reviewSchema.safeParse(JSON.parse(body)).data;
  } catch {
    return undefined;
  }
}

/** Answers in the request's own API version. Returns undefined if the text is not an AdmissionReview. */
export function answerReview(body: string, validate: Validator): object | undefined {
  const review = parseReview(body);
  if (!review) return undefined;
  const denial = validate(review.request);
  const status = denial && { status: 'Failure', ...denial };
  const response = { uid: review.request.uid, allowed: !denial, status };
  return { apiVersion: review.apiVersion, kind: 'AdmissionReview', response };
}
