import { messageOf, PawlError } from '../../errors.js';
import { ApiError, isConflict, UnknownKindError } from '../errors.js';
import { clip } from '../../text.js';
import { describe } from '../objects.js';
import type { ObjectId } from '../types.js';
import { mapLimited } from '../../concurrency.js';

const maxTextLength = 4_000;
const minLineLength = 200;

/** The server reports these as internal errors, although the object is at fault. */
const misfit = /typed patch object|failed to convert new object/;
const byWebhook = /admission webhook|failed calling webhook|conversion webhook/;

/** Whether the server rejected this object, as opposed to an outage, throttling or expired credentials. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof UnknownKindError ||
  (error instanceof ApiError &&
    ([400, 403, 404, 405, 409, 413, 422].includes(error.status) ||
      misfit.test(error.message) ||
      byWebhook.test(error.message)));

/** Creates a refusal on Pawl's side, which is then collected like one from the server. */
export const refusal = (cause: string): ApiError => new ApiError(400, 'BadRequest', cause);

const byAdmission = /admission webhook|failed calling webhook|ValidatingAdmissionPolicy/;

/** Whether the object failed its kind's validation. Policies and webhooks also use 422, and are excluded. */
export const isInvalid = (error: unknown): error is ApiError =>
  error instanceof ApiError &&
  error.status === 422 &&
  error.message.includes(' is invalid: ') &&
  !byAdmission.test(error.message);

/** Whether the object itself is invalid, wrongly typed or too large, regardless of any policy. */
export const isMalformed = (error: unknown): boolean =>
  error instanceof ApiError &&
  !byAdmission.test(error.message) &&
  ([400, 413, 422].includes(error.status) || misfit.test(error.message));

/** For `.catch()`: a refusal becomes undefined. A conflict is not about the content, and is rethrown. */
export function ignoreRefusal(error: unknown): undefined {
  if (isRefusal(error) && !isConflict(error)) return undefined;
  throw error;
}

/** Collects refusals, so that an author can fix them all at once. */
export class Refusals {
  private readonly lines: string[] = [];

  add(id: ObjectId, cause: string): void {
    const subject = `${describe(id)}: `;
    this.lines.push(cause.startsWith(subject) ? cause : subject + cause);
  }

  /** For `.catch()`: notes a refusal and rethrows anything else. */
  note(id: ObjectId, error: unknown): undefined {
    if (!isRefusal(error)) throw error;
    this.add(id, messageOf(error));
    return undefined;
  }

  /** The lines are sorted, so that the message does not depend on which answer came first. */
  throwIfAny(): void {
    const count = this.lines.length;
    if (count === 0) return;
    const shown = this.lines.toSorted().slice(0, maxTextLength / minLineLength);
    const lines = shown.map((line) => clip(line, Math.floor(maxTextLength / shown.length)));
    if (count > shown.length) lines.push(`and ${count - shown.length} more`);
    throw new PawlError(
      'Refused',
      `${count} ${count === 1 ? 'object' : 'objects'} refused: ${lines.join('; ')}`,
    );
  }
}

/** Like `mapLimited`, but it goes on after a refusal, and then throws one error that names them all. */
export async function mapRefusable<T extends ObjectId, R>(
  objects: readonly T[],
  limit: number,
  each: (object: T) => Promise<R>,
): Promise<R[]> {
  const refusals = new Refusals();
  const results = await mapLimited(objects, limit, (object) =>
    each(object).catch((error: unknown) => refusals.note(object, error)),
  );
  refusals.throwIfAny();
  return results as R[];
}
