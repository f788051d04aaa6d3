// Points a pod's images at the copies that its module's descriptor names. It matches and spells them exactly
// as Lifecycle Manager does, so that taking over from it restarts no pod.

interface Image {
  /** The last segment of its path, with its tag. */
  key: string;
  /** The full reference, including the registry that Docker would assume. */
  full: string;
}

const segment = '[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*';
const host = String.raw`(?:[\w-]+(?:\.[\w-]+)+|localhost|\[[\da-f:]+\]|[\w-]+(?=:))(?::\d+)?`;
const grammar = new RegExp(
  String.raw`^(?:(${host})/)?((?:${segment}/)*)(${segment}(?::\w[\w.-]{0,127})?)(@\w+:[\da-f]{32,})?$`,
);

/** A name has at most 255 characters, and a tag and a digest about half as many each. */
const longestReference = 520;

export function parseImage(text: string): Image | undefined {
  const match = text.length <= longestReference ? grammar.exec(text) : null;
  if (!match) return undefined;
  const [, named = 'docker.io', path = '', key = '', digest = ''] = match;
  const registry = named === 'index.docker.io' ? 'docker.io' : named;
  return { key, full: `${registry}/${path || (registry === 'docker.io' ? 'library/' : '')}${key}${digest}` };
}

export interface Container {
  image?: string;
  env?: { name: string; value?: string }[];
}

/** Changes the containers in place. Of several copies with one name and tag, the first counts. */
export function localize(containers: Container[], copies: string[]): void {
  const images = copies.flatMap((copy) => parseImage(copy) ?? []);
  const localized = <T>(value: T): T | string => {
    const key = typeof value === 'string' ? parseImage(value)?.key : undefined;
    return images.find((image) => image.key === key)?.full ?? value;
  };
  for (const container of containers) {
    container.image = localized(container.image);
    for (const variable of container.env ?? []) {
      // A bare word is a valid image reference too, but is rarely meant as one, so require ":" or "/".
      if (/[:/]/.test(String(variable.value))) variable.value = localized(variable.value);
    }
  }
}
