import type { ErrorClass } from '../error-classes.js';
import { PawlError } from '../errors.js';

const classByStatus: Record<number, ErrorClass> = {
  400: 'Rejected',
  401: 'Unauthorized',
  403: 'Forbidden',
  404: 'NotFound',
  409: 'Conflict',
  413: 'Rejected',
  422: 'Rejected',
  429: 'Throttled',
};

/** The API server answered with an error status. */
export class ApiError extends PawlError {
  constructor(
    readonly status: number,
    /** The `reason` of the server's Status, such as `AlreadyExists`. */
    readonly reason: string,
    message: string,
    /** `hasStatus` is false if the body was not a Kubernetes Status, as in a proxy's own answer. */
    readonly answer: { hasStatus?: boolean; retryAfterMs?: number } = {},
  ) {
    super(classByStatus[status] ?? 'ServerError', message);
  }
}

/** No answer came: a refused connection, a failed handshake or a missed deadline. */
export class UnreachableError extends PawlError {
  constructor(message: string, cause?: unknown) {
    super('Unreachable', message, { cause });
  }
}

/** Discovery answered, and the kind is not in it. */
export class UnknownKindError extends PawlError {
  constructor(apiVersion: string, kind: string) {
    super('UnknownKind', `the server does not serve ${kind} in ${apiVersion}`);
  }
}

export const invalidKubeconfig = (cause: string): PawlError =>
  new PawlError('InvalidKubeconfig', `invalid kubeconfig: ${cause}`);

/** A system error's code, such as `ENOENT`. Unlike its message, it never quotes content. */
export const codeOf = (error: unknown): string =>
  String((error as { code?: unknown } | null)?.code ?? 'unknown');

export const isNotFound = (error: unknown): boolean => error instanceof ApiError && error.status === 404;
export const isForbidden = (error: unknown): boolean => error instanceof ApiError && error.status === 403;
export const isConflict = (error: unknown): boolean => error instanceof ApiError && error.status === 409;

/** For `.catch()`: the server said that the object or its kind does not exist. All else is rethrown. */
export function ignoreAbsent(error: unknown): undefined {
  if (isNotFound(error) || error instanceof UnknownKindError) return undefined;
  throw error;
}

/** For `.catch()`: returns the fallback for a failed read, but rethrows if the cluster is unreachable. */
export function unlessUnreachable<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (!(error instanceof PawlError) || error.errorClass === 'Unreachable') throw error;
    return fallback;
  };
}
