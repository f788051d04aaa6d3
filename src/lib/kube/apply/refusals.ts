import { messageOf, PawlError } from '../../errors.js';
import { ApiError, isConflict, UnknownKindError } from '../errors.js';
import { clip } from '../../text.js';
import { describe } from '../identity.js';
import type { ObjectId } from '../types.js';

const maxTextLength = 4_000;
const minLineLength = 200;

/** The server reports these as its own errors, although they are about the object. */
const misfit = /typed patch object|failed to convert new object/;
const byWebhook = /admission webhook|failed calling webhook|conversion webhook/;

/** The server will not take this object. An outage, a throttle or a lost login is not that. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof UnknownKindError ||
  (error instanceof ApiError &&
    ([400, 403, 404, 405, 409, 413, 422].includes(error.status) ||
      misfit.test(error.message) ||
      byWebhook.test(error.message)));

/** A refusal of the engine's own, which is collected like the server's. */
export const refusal = (cause: string): ApiError => new ApiError(400, 'BadRequest', cause);

const byAdmission = /admission webhook|failed calling webhook|ValidatingAdmissionPolicy/;

/** The object failed the validation of its kind. Policies and webhooks can answer with the same code. */
export const isInvalid = (error: unknown): error is ApiError =>
  error instanceof ApiError &&
  error.status === 422 &&
  error.message.includes(' is invalid: ') &&
  !byAdmission.test(error.message);

/** The object is invalid, does not fit the types of its kind, or is too large: no policy had a say. */
export const isMalformed = (error: unknown): boolean =>
  error instanceof ApiError &&
  !byAdmission.test(error.message) &&
  ([400, 413, 422].includes(error.status) || misfit.test(error.message));

/** For `.catch()`: a refusal becomes undefined. A conflict says nothing about the content, and is rethrown. */
export function ignoreRefusal(error: unknown): undefined {
  if (isRefusal(error) && !isConflict(error)) return undefined;
  throw error;
}

/** Collects refusals, so that an author can mend them all at once. */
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

  /** Sorted, so the text does not depend on which answer came first. */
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
