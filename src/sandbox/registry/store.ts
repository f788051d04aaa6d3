import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { contentDigest, hexOf } from '../../lib/oci/digest.js';

export interface Stored {
  digest: string;
  mediaType: string;
  content: Buffer;
}

type Link = Omit<Stored, 'content'>;

/** The stand-in registry's content, by API path such as `team/app/manifests/1.0.0`. */
export class Store {
  private readonly links: Map<string, Link>;
  private readonly contents = new Map<string, Buffer>();

  constructor(private readonly dir?: string) {
    if (dir) mkdirSync(dir, { recursive: true });
    const saved = dir && existsSync(join(dir, 'links.json')) && readFileSync(join(dir, 'links.json'), 'utf8');
    this.links = new Map(JSON.parse(saved || '[]'));
  }

  get(path: string): Stored | undefined {
    const link = this.links.get(path);
    if (!link) return undefined;
    const content = this.dir
      ? readFileSync(join(this.dir, hexOf(link.digest)))
      : this.contents.get(link.digest);
    return content && { ...link, content };
  }

  tagsOf(repository: string): string[] {
    const prefix = `${repository}/manifests/`;
    const names = [...this.links.keys()].filter((path) => path.startsWith(prefix));
    return names
      .map((path) => path.slice(prefix.length))
      .filter((name) => !/[:/]/.test(name))
      .sort();
  }

  put(paths: string[], content: Buffer, mediaType: string): void {
    const digest = contentDigest(content);
    for (const path of paths) this.links.set(path, { digest, mediaType });
    if (this.dir) {
      this.save(this.dir, hexOf(digest), content);
      this.save(this.dir, 'links.json', JSON.stringify([...this.links]));
    } else {
      this.contents.set(digest, content);
    }
  }

  /** Through a rename, so that a killed sandbox resumes from whole files. */
  private save(dir: string, name: string, content: Buffer | string): void {
    writeFileSync(join(dir, 'incoming'), content);
    renameSync(join(dir, 'incoming'), join(dir, name));
  }
}
