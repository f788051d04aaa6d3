import { z } from 'zod';

/** As Go decodes a struct: keys in any case, unknown ones ignored, and null the same as nothing. */
const struct = <Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>> | null | undefined> =>
  z
    .record(z.string(), z.unknown())
    .transform((value) =>
      Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toLowerCase(), item])),
    )
    .pipe(z.object(shape) as z.ZodType<z.output<z.ZodObject<Shape>>, Record<string, unknown>>)
    .nullish();

const text = z.string().nullish();
const reference = struct({ namespace: text, name: text });
const body = struct({
  owner: reference,
  watched: reference,
  watchedgvk: struct({ group: text, version: text, kind: text }),
});

export interface WatchEvent {
  /** The control plane's object that a v1 event is for. Both parts are empty if it names none. */
  owner: { namespace: string; name: string };
}

/** Undefined if the text is not an event. */
export function parseEvent(json: string): WatchEvent | undefined {
  try {
    const owner = body.parse(JSON.parse(json))?.owner;
    return { owner: { namespace: owner?.namespace ?? '', name: owner?.name ?? '' } };
  } catch {
    return undefined;
  }
}
