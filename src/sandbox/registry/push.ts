import { OciClient } from '../../lib/oci/client.js';
import { basicOf } from '../../lib/oci/credentials.js';
import { Pusher } from '../../lib/oci/push.js';
import { parseReference } from '../../lib/oci/reference.js';

export interface Login {
  username: string;
  password: string;
}

/** Pushes with this login or none, never with the user's own. `registryUrl` may have a path. */
export function pusherFor(registryUrl: string, repository: string, login?: Login): Pusher {
  const reference = parseReference(`${registryUrl}/${repository}`);
  const client = new OciClient({ push: true, ambient: async () => [], silenceMs: 60_000 });
  const basic = login && basicOf(`${login.username}:${login.password}`);
  return new Pusher(client, reference, [{ registry: reference.host, source: 'the given login', basic }]);
}
