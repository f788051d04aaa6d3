// Google's Application Default Credentials: workload identity, or a file that the environment names.
import type { GoogleAuth } from 'google-auth-library';
import { within } from '../timing.js';
import { basicOf, type Found } from './credentials.js';
import type { Repository } from './reference.js';

export const googleSource = "Google's ambient identity";

/** The hosts of go-containerregistry's Google keychain, but only over HTTPS on its own port. */
export const isGoogleRegistry = ({ origin }: Repository): boolean =>
  /^https:\/\/(gcr\.io|[a-z0-9.-]+\.(gcr\.io|pkg\.dev|google\.com))$/.test(origin);

async function newAuth(): Promise<GoogleAuth> {
  // With this variable the library would log its tokens.
  delete process.env.GOOGLE_SDK_NODE_LOGGING;
  const { GoogleAuth, gaxios, gcpMetadata } = await import('google-auth-library');
  // The metadata server speaks plain HTTP, so a proxy would see the token.
  gaxios.instance.defaults.noProxy = [/\/computeMetadata\//];
  // The library remembers a failed detection for good, and skips this setting on Google's own machines.
  gcpMetadata.resetIsAvailableCache();
  gcpMetadata.setGCPResidency(
    /^\s*none\s*$/i.test(process.env.METADATA_SERVER_DETECTION ?? '') ? false : null,
  );
  // A pull needs no project. Without one, the library would run gcloud to look for it.
  return new GoogleAuth({ scopes: 'https://www.googleapis.com/auth/cloud-platform', projectId: 'unused' });
}

/** The library's messages are never passed on, because they may quote a key file or a token. */
function problemOf(error: unknown): string {
  const { message = '', status, code } = error as { message?: string; status?: unknown; code?: unknown };
  if (message.startsWith('Could not load the default credentials')) return 'none were found';
  if (message.includes('GOOGLE_APPLICATION_CREDENTIALS'))
    return 'the file in GOOGLE_APPLICATION_CREDENTIALS is missing or malformed';
  if (typeof status === 'number') return `the request for a token was answered with ${status}`;
  return `no token could be obtained${typeof code === 'string' && /^E[A-Z_]+$/.test(code) ? ` (${code})` : ''}`;
}

/** Obtains access tokens. The library reuses each until shortly before it expires. */
export class GoogleCredentials {
  private auth?: Promise<GoogleAuth>;

  constructor(private readonly timeoutMs: number) {}

  async find(): Promise<Found> {
    const auth = await (this.auth ??= newAuth());
    const asking = auth.getAccessToken().then(
      (token): Found =>
        token
          ? { login: { basic: basicOf(`oauth2accesstoken:${token}`) } }
          : { problem: 'the token is empty' },
      (error: unknown): Found => ({ problem: problemOf(error) }),
    );
    const found = await within(this.timeoutMs, asking, (): Found => ({
      problem: `no token came within ${this.timeoutMs / 1000} s`,
    }));
    // The old instance would repeat its verdict, or wait for the same request.
    if (found.problem) this.auth = undefined;
    return found;
  }
}
