import fc from 'fast-check';

type Path = (string | number)[];

const isBranch = (value) => typeof value === 'object' && value !== null;

const pathsIn = (value): Path[] => [
  [],
  ...(isBranch(value) ? Object.keys(value) : []).flatMap((key) =>
    pathsIn(value[key]).map((path) => [key, ...path]),
  ),
];

function changed(value, [key, ...rest]: Path, change: (old) => unknown) {
  if (key === undefined) return change(value);
  if (!isBranch(value)) return value;
  const copy = Array.isArray(value) ? [...value] : { ...value };
  return Object.assign(copy, { [key]: changed(value[key], rest, change) });
}

const valueAt = (value, path: Path) => path.reduce((parent, key) => parent[key], value);

/** The sample with a few slips in it. Input that is nearly right gets much further than noise does. */
export function mutantsOf(sample: unknown, tokens: string[]) {
  const piece = fc.oneof(fc.constantFrom('', ...tokens), fc.string({ unit: 'binary', maxLength: 2 }));
  const slip = fc.tuple(fc.nat(), fc.nat(3), piece).map(([at, length, text]) => (old) => {
    if (typeof old !== 'string') return old;
    const start = at % (old.length + 1);
    return old.slice(0, start) + text + old.slice(start + length);
  });
  const other = fc.oneof(fc.constantFrom(undefined, null, '', [], {}, [null]), fc.jsonValue({ maxDepth: 2 }));
  const change = isBranch(sample)
    ? fc.oneof(
        slip,
        other.map((value) => () => value),
      )
    : slip;
  return fc
    .array(fc.tuple(fc.constantFrom(...pathsIn(sample)), change), { minLength: 1, maxLength: 3 })
    .map((changes) => changes.reduce((value, [path, each]) => changed(value, path, each), sample))
    .map((value) => JSON.parse(JSON.stringify(value ?? null)));
}

/** Each token many times over, in each text of the sample: what makes a regular expression run away. */
export function* floodsOf(sample: unknown, tokens: string[], length: number) {
  for (const path of pathsIn(sample).filter((each) => typeof valueAt(sample, each) === 'string')) {
    for (const token of tokens) {
      const flood = token.repeat(length / token.length);
      const places = { alone: () => `${flood}!`, after: (old) => `${old}${flood}x` };
      for (const [place, change] of Object.entries(places))
        yield {
          about: `${JSON.stringify(token)} ${place} ${path.join('.')}`,
          input: changed(sample, path, change),
        };
    }
  }
}
