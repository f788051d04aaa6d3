// Decides which credentials a registry is offered, and in which order.
import { PullCache } from './cache.js';
import { askHelper, programOf, serverOf } from './credential-helper.js';
import { type Credential, credentialsFor, type Found } from './credentials.js';
import { ambientCredentials, type DockerEntry, helperFor, storedIn } from './docker-config.js';
import { MiB } from './errors.js';
import { GoogleCredentials, googleSource, isGoogleRegistry } from './google.js';
import { isLoopback, type Repository } from './reference.js';

export interface KeychainOptions {
  /** Supplies credentials when none of the given ones fit. Default: the user's Docker configuration. */
  ambient?: () => Promise<DockerEntry[]>;
  /** Whether Google's registries are offered Google's default credentials. Default false. */
  google?: boolean;
  /** How long Google or a credential helper may take to give a login. Default 10 s. */
  loginTimeoutMs?: number;
}

/** A source of a login that is asked only when a registry wants one. */
export interface Provider {
  source: string;
  /** The login is good for more than this registry, so a token service elsewhere must not see it. */
  sameOriginOnly?: boolean;
  find(): Promise<Found>;
}

/** What to try for one repository: first the providers, then the stored credentials. */
export interface Candidates {
  providers: Provider[];
  stored: Credential[];
}

/** Failures are kept too, so that a slow source does not delay every pull. */
const rememberMs = 60_000;

export class Keychain {
  private readonly ambient: () => Promise<DockerEntry[]>;
  private readonly google?: GoogleCredentials;
  private readonly timeoutMs: number;
  private readonly found = new PullCache<Found>({ maxBytes: 4 * MiB, ttlMs: rememberMs });

  constructor({ ambient = ambientCredentials, google = false, loginTimeoutMs = 10_000 }: KeychainOptions) {
    this.ambient = ambient;
    this.timeoutMs = loginTimeoutMs;
    if (google) this.google = new GoogleCredentials(loginTimeoutMs);
  }

  /** Google's credentials come first, as they do for Lifecycle Manager. */
  async candidatesFor(repository: Repository, given: Credential[]): Promise<Candidates> {
    const google = this.googleFor(repository);
    const stored = credentialsFor(given, repository);
    if (stored.length > 0) return { providers: google, stored };
    const entries = await this.ambient();
    return {
      providers: [...google, ...this.helperIn(entries, repository)],
      stored: credentialsFor(storedIn(entries), repository),
    };
  }

  private googleFor(repository: Repository): Provider[] {
    const { google } = this;
    if (!google || !isGoogleRegistry(repository)) return [];
    const find = (): Promise<Found> => this.remembered(googleSource, () => google.find());
    return [{ source: googleSource, sameOriginOnly: true, find }];
  }

  private helperIn(entries: DockerEntry[], repository: Repository): Provider[] {
    const helper = helperFor(entries, repository);
    if (!helper) return [];
    const [source, server, url] = [programOf(helper), serverOf(repository), new URL(repository.origin)];
    // An object in a cluster can put http:// before any host, and a helper's token is often a cloud's.
    const find = async (): Promise<Found> =>
      url.protocol === 'https:' || isLoopback(url)
        ? this.remembered(`${source} ${server}`, () => askHelper(helper, server, this.timeoutMs))
        : { problem: 'it is not asked for a registry on plain HTTP' };
    return [{ source, find }];
  }

  private remembered(key: string, find: () => Promise<Found>): Promise<Found> {
    return this.found.get(key, async () => {
      const value = await find();
      return { value, bytes: key.length + JSON.stringify(value).length };
    });
  }
}
