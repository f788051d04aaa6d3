import pLimit from 'p-limit';

/**
 * Maps with at most `limit` calls under way. After a failure nothing new starts, and the error is thrown
 * only once the calls under way have ended, so no write outlives its caller.
 */
export async function mapLimited<T, R>(
  items: Iterable<T>,
  limit: number,
  each: (item: T) => Promise<R>,
): Promise<R[]> {
  const limited = pLimit(limit);
  const errors: unknown[] = [];
  const guarded = async (item: T): Promise<R | undefined> => {
    try {
      return errors.length === 0 ? await each(item) : undefined;
    } catch (error) {
      errors.push(error);
      return undefined;
    }
  };
  const results = await Promise.all([...items].map((item) => limited(guarded, item)));
  if (errors.length > 0) throw errors[0];
  return results as R[];
}
