// Reads one input with the built code, in a process of its own, and prints what came of it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';

const built = (path) => import(`../../../dist/${path}.js`);
const [reader, target, digest] = process.argv.slice(2);
const quiet = { debug() {}, warn() {}, error() {} };
const ociClient = async () => new (await built('lib/oci/client')).OciClient({ ambient: async () => [] });

async function moduleSources() {
  const { RegistryModuleSources } = await built('activities/kyma/sources/sources');
  return new RegistryModuleSources({ client: await ociClient(), registry: { host: target } });
}

async function kubeClient() {
  const { connect } = await built('lib/kube/client');
  return connect({ server: target, credentials: async () => ({ headers: {} }) }, { timeoutMs: 60_000 });
}

function* gibibyte() {
  const chunk = Buffer.alloc(2 ** 16, ' ');
  for (let count = 0; count < 2 ** 14; count++) yield chunk;
}

/** Fails with the server's answer. That is taken on its side, since the client may notice the hang-up first. */
async function post(server, { request }, options, body) {
  const answer = new Promise((resolve) => {
    server.on('request', (_, response) => response.on('close', () => resolve(`HTTP ${response.statusCode}`)));
    server.on('clientError', ({ code }) => resolve(code));
  });
  const sent = request({ host: '127.0.0.1', port: server.address().port, method: 'POST', ...options });
  Readable.from(body).pipe(sent.on('error', () => {}));
  throw new Error(await answer);
}

async function listener(headers, body) {
  const [{ startListener }, { createHandler }, { kymaRoutes }] = await Promise.all(
    ['server', 'handler', 'routes'].map((name) => built(`operations/watcher/listener/${name}`)),
  );
  const metrics = { opened: () => () => {} };
  const handler = createHandler({ routes: kymaRoutes({}), metrics, log: quiet });
  const address = { host: '127.0.0.1', port: 0 };
  const server = await startListener(handler, { address, signal: new AbortController().signal, log: quiet });
  const http = await import('node:http');
  return () => post(server, http, { path: '/v2/lifecycle-manager/event', headers }, body);
}

/** Each loads its code, and answers the work to be measured. */
const readers = {
  async layer(type = 'oci-ref') {
    const sources = await moduleSources();
    return () => sources.load({ repo: target, name: 'module', ref: digest, type });
  },
  tarLayer: () => readers.layer('oci-dir'),
  async descriptor() {
    const sources = await moduleSources();
    return () => sources.describe('module', '1.0.0');
  },
  async package() {
    const { PackageImages } = await built('activities/packages/images');
    const images = new PackageImages({ client: await ociClient(), cluster: await kubeClient() });
    return () => images.contents({ metadata: {}, spec: { image: `${target}/package:v1` } }, 'provider');
  },
  async answer() {
    const client = await kubeClient();
    return () => client.request({ path: '/version' });
  },
  async watch() {
    const client = await kubeClient();
    const { signal } = new AbortController();
    return () =>
      new Promise((_, failed) => client.watch({ apiVersion: 'v1', kind: 'Pod' }, { signal, failed }));
  },
  event: () => listener({}, gibibyte()),
  header: () => listener({ 'x-forwarded-client-cert': `Cert=${'a'.repeat(8 * 2 ** 20)}` }, ['{}']),
  async review() {
    const { createAdmissionServer } = await built('operations/webhook/admission-server');
    const { createAuthority } = await built('lib/pki/index');
    const own = await createAuthority({ commonName: 'test', ips: ['127.0.0.1'], lifetimeMs: 3_600_000 });
    const server = createAdmissionServer(() => () => undefined, quiet);
    server.setSecureContext({ cert: own.certificate, key: own.key });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const https = await import('node:https');
    return () => post(server, https, { ca: own.certificate }, gibibyte());
  },
};

// The peak in `process.resourceUsage()` starts from the parent's.
const mebibytes = (name) => /\d+/.exec(readFileSync('/proc/self/status', 'utf8').split(name)[1]) / 1024;

const work = await readers[reader]();
const before = mebibytes('VmRSS');
const outcome = await work().then(
  () => 'accepted',
  ({ errorClass, message }) => [errorClass, message].filter(Boolean).join(': '),
);
console.log(JSON.stringify({ outcome, grewMiB: Math.ceil(mebibytes('VmHWM') - before) }));
process.exit();
