import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RegistryModuleSources } from '../../../src/activities/kyma/sources/sources.js';
import { define } from '../../../src/cli/module.js';
import { releaseMetaOf } from '../../../src/cli/module/catalog.js';
import { imagesIn } from '../../../src/cli/module/images.js';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { OciClient } from '../../../src/lib/oci/client.js';
import { startRegistry } from '../../../src/sandbox/registry/index.js';
import { hasUpstream, upstream } from '../../support/upstream.js';

const name = 'example.com/module/hello';
const named = ['--name', name, '--version', '1.0.0'];
const example = (file) => readFileSync(`examples/module/${file}`, 'utf8');
const [crd, operator, defaultCr] = ['manifests/crd', 'manifests/operator', 'default-cr'].map((file) =>
  example(`${file}.yaml`),
);
const configMap = (more = '', metadata = '') =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: kyma-system\n  ${metadata}\n${more}\n`;

async function folderOf(files) {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-module-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  for (const [file, content] of Object.entries(files)) {
    await mkdir(dirname(join(dir, file)), { recursive: true });
    await writeFile(join(dir, file), content);
  }
  return dir;
}

async function newRegistry(options = {}) {
  const registry = await startRegistry(options);
  onTestFinished(() => registry.stop());
  return registry;
}

async function publish(...args) {
  const command = new Command('module').exitOverride().configureOutput({ writeErr() {} });
  define(command);
  const printed = { stdout: '', stderr: '' };
  vi.stubEnv('PAWL_REGISTRY', undefined);
  vi.spyOn(console, 'log').mockImplementation((text) => void (printed.stdout += `${text}\n`));
  vi.spyOn(console, 'error').mockImplementation((text) => void (printed.stderr += `${text}\n`));
  const failure = await command.parseAsync(['publish', ...args], { from: 'user' }).then(
    () => undefined,
    (error) => error.message,
  );
  vi.restoreAllMocks();
  return { ...printed, failure };
}

/** A folder's `cr.yaml` is the default CR, and its `config.yaml` the configuration. */
async function publishFiles(files, registry, ...more) {
  const dir = await folderOf(files);
  const given = Object.entries({ 'cr.yaml': '--default-cr', 'config.yaml': '-c' })
    .filter(([file]) => existsSync(join(dir, file)))
    .flatMap(([file, flag]) => [flag, join(dir, file)]);
  return publish(dir, ...named, '--registry', registry.url, ...given, ...more);
}

async function pull(registry, component = name, version = '1.0.0') {
  const sources = new RegistryModuleSources({ client: new OciClient(), registry: { host: registry.url } });
  const release = await sources.describe(component, version);
  return { ...release, objects: await sources.load(release.source) };
}

describe('a module with a problem is refused before the registry is asked', () => {
  // prettier-ignore
  test.each([
    ['no objects', { 'a.yaml': '# nothing\n---\n', 'README.md': 'x' }, /has no objects/],
    ['broken YAML', { 'a.yaml': configMap('data: [') }, /a\.yaml: line \d+/],
    ['a kustomization in a subfolder', { 'base/kustomization.yaml': 'resources: []' }, /kubectl kustomize \S+base \|/],
    ['a kustomization by another name', { 'a.yaml': 'resources:\n- b.yaml\n' }, /If it is a kustomization/],
    ['a chart', { 'Chart.yaml': 'name: x', 'templates/a.yaml': configMap() }, /helm template .* --include-crds/],
    ['a Helm condition', { 'a.yaml': `{{- if .Values.on }}\n${configMap()}{{- end }}` }, /Line 1 has a template/],
    ['an unquoted Helm value', { 'a.yaml': configMap('data:\n  size: {{ .Values.size }}') }, /data\.size has a template/],
    ['a quoted Helm value', { 'a.yaml': configMap('data:\n  size: "{{ .Values.size }}"') }, /data\.size has a template/],
    ['a Helm hook', { 'a.yaml': configMap('', 'annotations: { helm.sh/hook: pre-delete }') }, /Helm hook/],
    ['two objects of one name', { 'a.yaml': configMap(), 'b.yml': configMap('data: { a: b }') }, /b\.yml: ConfigMap kyma-system\/settings: it is also in \S+a\.yaml, with other/],
    ['the same, apart from a namespace that does not count', { 'a.yaml': operator, 'b.json': '{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "hello-system", "namespace": "x", "labels": {"a": "b"}}}' }, /Namespace hello-system: it is also in/],
    ['a misspelt kind', { 'a.yaml': configMap().replace('ConfigMap', 'Configmap') }, /its kind is spelt ConfigMap/],
    ['a label that is a number', { 'a.yaml': configMap('', 'labels: { version: 1.0 }') }, /labels\.version: must be text/],
    ['a variable that is a number', { 'a.yaml': operator.replace('value: Greeting', 'value: 8080') }, /env\[1\]\.value: must be text/],
    ['containers that are no list', { 'a.yaml': operator.replace('- name: manager', '  name: manager') }, /containers: Invalid input/],
    ['a bad replace annotation', { 'a.yaml': configMap('', 'annotations: { pawl.dev/replace: always }') }, /must be "true" or "false"/],
    ['a set-once field that is not shipped', { 'a.yaml': configMap('', 'annotations: { pawl.dev/set-once: data.key }') }, /does not have/],
    ['a CRD without names', { 'a.yaml': crd.replace(/ {2}names:.*\n/, '') }, /spec\.names/],
    ['a misnamed CRD', { 'a.yaml': crd.replace('name: greetings.', 'name: greeting.') }, /must be greetings\.hello/],
    ['two CRDs of one kind', { 'a.yaml': crd, 'b.yaml': crd.replaceAll('greetings', 'hellos') }, /kind Greeting is taken/],
    ['a resource with an unknown field', { 'a.yaml': crd, 'b.yaml': defaultCr.replace('text', 'txet') }, /\.spec\.txet: field not declared/],
    ['a default CR without its CRD', { 'a.yaml': operator, 'cr.yaml': defaultCr }, /no CRD for Greeting\.hello\.example\.com/],
    ['a default CR of an unserved version', { 'a.yaml': crd, 'cr.yaml': defaultCr.replace('/v1', '/v2') }, /does not serve/],
    ['two default CRs', { 'a.yaml': crd, 'cr.yaml': `${defaultCr}---\n${defaultCr}` }, /must hold one object/],
    ['a default CR that is shipped too', { 'a.yaml': crd, 'b.yaml': defaultCr.replace('name:', 'namespace: kyma-system, name:'), 'cr.yaml': defaultCr }, /in the manifest too/],
    ['an absent manager', { 'a.yaml': crd, 'config.yaml': 'manager: { group: apps, version: v1, kind: Deployment, name: x }' }, /the manager, Deployment x/],
    ['an unknown setting', { 'a.yaml': crd, 'config.yaml': 'defaultCr: x.yaml' }, /Unrecognized key: "defaultCr"/],
    ['a label that the catalog would refuse', { 'a.yaml': crd, 'config.yaml': 'labels: { team: two words }' }, /labels\.team/],
    ['half of the links', { 'a.yaml': crd, 'config.yaml': 'repository: https://example.com' }, /both repository and documentation/],
    ['a URL', { 'a.yaml': crd, 'config.yaml': 'defaultCR: https://example.invalid/cr.yaml' }, /download it/],
    ['too many objects in all', { 'a.yaml': `${configMap()}---\n`.repeat(2600), 'b.yaml': `${configMap()}---\n`.repeat(2600) }, /more than 5000 objects/],
    ['too many bytes', { 'a.yaml': '#'.repeat(2 ** 25 + 1) }, /limit of 32 MiB/],
  ])('%s', async (_why, files, message) => {
    const registry = await newRegistry();
    expect(await publishFiles(files, registry)).toMatchObject({ stdout: '', failure: expect.stringMatching(message) });
    expect(registry.requests()).toBe(0);
  });

  test.each([
    ['--name', 'hello', /a domain and a path/],
    ['--name', 'example.com/module/k8s', /three or more letters/],
    ...['v1.0.0', '1.0', '1.0.0-rc.1', '1.0.0+build', '1.0.0-RC1'].map((each) => [
      '--version',
      each,
      /like 1\.2\.3/,
    ]),
    ['--channel', 'fast,eu-west', /letters a-z/],
    ['--channel', 'none', /reserved/],
    ['--mandatory', '--kubeconfig=/nonexistent', /cannot read the channels of hello/],
  ])('%s %s', async (flag, value, message) => {
    const registry = await newRegistry();
    expect((await publishFiles({ 'a.yaml': crd }, registry, flag, value)).failure).toMatch(message);
    expect(registry.requests()).toBe(0);
  });
});

// prettier-ignore
test.each([
  ['an object twice', { 'a.yaml': configMap(), 'b.yaml': configMap() }, /it is also in/],
  ['a template in a shipped file', { 'a.yaml': configMap('data:\n  a: |\n    {{ .Values.x }}') }, /data\.a has a template/],
  ['no namespace', { 'a.yaml': configMap().replace('namespace: kyma-system', '') }, /go to "default": ConfigMap settings/],
  ['a namespace that is not shipped', { 'a.yaml': configMap().replace('kyma-system', 'other') }, /namespace other is not in/],
  ['a kind from elsewhere', { 'a.yaml': defaultCr }, /must know that kind already/],
  ['a moving image', { 'a.yaml': operator.replace(':1.0.0', ':latest') }, /can change without a release/],
  ['settings for scanners', { 'a.yaml': crd, 'config.yaml': 'team: kyma/x' }, /are not pushed/],
])('%s is published with a warning', async (_why, files, message) => {
  const { failure, stderr } = await publishFiles(files, await newRegistry());
  expect(failure).toBeUndefined();
  expect(stderr.match(/^Warning: .*/gm)).toEqual([expect.stringMatching(message)]);
});

describe('pushing', () => {
  test('the example gives the template that the how-to shows, and no warning', async () => {
    const registry = await newRegistry();
    const { stdout, stderr } = await publish(
      '-c',
      'examples/module/module-config.yaml',
      '--registry',
      registry.host,
    );
    expect(stderr).toMatch(/^Pushed 6 objects/);
    const [template, meta] = parseManifests(example('catalog.yaml'));
    expect(parseManifests(stdout)).toEqual([template]);
    const target = { namespace: 'kcp-system', channel: ['regular', 'fast'] };
    expect(releaseMetaOf({ legacy: [] }, { name, version: '1.0.0' }, target)).toEqual(meta);
    const page = readFileSync('docs/how-to/publish-a-module.md', 'utf8');
    expect(parseManifests(/^```yaml\n(.*?)^```/ms.exec(page)[1])).toEqual([template, meta]);
    expect(await pull(registry)).toMatchObject({
      source: { type: 'oci-dir' },
      localizedImages: ['stand-in.invalid/hello:1.0.0'],
      objects: parseManifests([crd, operator, example('manifests/rbac.yaml')].join('---\n')),
    });
  });

  test("modulectl's settings reach the template", async () => {
    const link = 'https://example.com/';
    const config = `{repository: "${link}", documentation: "${link}", icons: {logo: "${link}"}, beta: true, security: "",
      requiresDowntime: true, namespace: other, labels: {a: b}, resources: [{name: chart, link: "${link}"}]}`;
    const files = {
      'a.yaml': crd.replace('Namespaced', 'Cluster'),
      'cr.yaml': defaultCr,
      'config.yaml': config,
    };
    const [template] = parseManifests((await publishFiles(files, await newRegistry())).stdout);
    expect(template).toMatchObject({
      metadata: {
        namespace: 'other',
        labels: { a: 'b', 'operator.kyma-project.io/beta': 'true' },
        annotations: { 'operator.kyma-project.io/is-cluster-scoped': 'true' },
      },
      spec: {
        requiresDowntime: true,
        info: { repository: link, documentation: link, icons: [{ name: 'logo', link }] },
        resources: [{ name: 'chart', link }],
      },
    });
  });

  test('every value arrives as it was written', async () => {
    const texts = [
      'y',
      'off',
      '0X1F',
      '1_000',
      '-.5',
      '08',
      '1e3',
      '~',
      '<<',
      '2024-01-01',
      '{{ $labels.pod }}',
      'a\n---\n b \n\n',
      'é\u2028',
    ];
    const data = Object.fromEntries(texts.map((text) => [text, text]));
    const written = configMap(`data: ${JSON.stringify(data)}\nlong: 1234567890123456789`);
    const registry = await newRegistry();
    expect((await publishFiles({ 'a.yaml': written }, registry)).failure).toBeUndefined();
    const [object] = (await pull(registry)).objects;
    expect(object.data).toEqual(data);
    expect(object.long).toBe(1234567890123456789n);
  });

  test('a version takes the same content again, however it was saved, and no other', async () => {
    const registry = await newRegistry();
    const files = { 'a.yaml': `${crd}---\n${operator}`, 'cr.yaml': defaultCr };
    const first = await publishFiles(files, registry);
    const [uploads, pushed] = [registry.requests('uploads'), await pull(registry)];

    const saved = {
      'a.yaml': `\ufeff# note\n---\n${crd}`.replaceAll('\n', '\r\n'),
      'b/c.YML': Buffer.from(`\ufeff${operator}`, 'utf16le'),
      '.git/x.yaml': '[',
      'cr.yaml': defaultCr,
    };
    expect(await publishFiles(saved, registry, '--registry', `${registry.host}/`)).toEqual({
      stdout: first.stdout,
      stderr: expect.stringContaining('already published, with the same content'),
    });
    for (const [change, differing] of [
      [{ 'a.yaml': crd }, '(raw-manifest)'],
      [{ 'cr.yaml': defaultCr.replace('Hello', 'Hi') }, '(default-cr, moduletemplate)'],
      [{ 'config.yaml': 'requiresDowntime: true' }, '(moduletemplate)'],
    ]) {
      for (const flags of [[], ['--dry-run']])
        expect(await publishFiles({ ...files, ...change }, registry, ...flags)).toMatchObject({
          stdout: '',
          failure: expect.stringContaining(`already published with other content ${differing}`),
        });
    }
    expect([registry.requests('uploads'), await pull(registry)]).toEqual([uploads, pushed]);
  });

  test('a dry run prints the same objects, and pushes nothing', async () => {
    const registry = await newRegistry();
    const dry = await publishFiles({ 'a.yaml': crd }, registry, '--dry-run');
    expect(dry.stderr).toMatch(/^Would push 1 object to/);
    expect(registry.requests()).toBe(1);
    expect((await publishFiles({ 'a.yaml': crd }, registry)).stdout).toBe(dry.stdout);
  });

  test.each([
    ['fails', (registry) => registry.fail('error', 'manifests')],
    ['wants a login', (registry) => registry.setAuth({ type: 'token', username: 'a', password: 'b' })],
    ['is down', (registry) => registry.stop()],
  ])('a registry that %s does not count as empty', async (_why, spoil) => {
    const registry = await newRegistry();
    await spoil(registry);
    const result = await publishFiles({ 'a.yaml': crd }, registry);
    expect(result).toMatchObject({ stdout: '', failure: expect.stringContaining('cannot tell whether') });
    expect(registry.requests('uploads')).toBe(0);
  });

  test('a failed upload leaves the version free', async () => {
    const registry = await newRegistry();
    const cure = registry.fail('error', 'digest=');
    const result = await publishFiles({ 'a.yaml': crd }, registry);
    expect(result).toMatchObject({ stdout: '', failure: expect.stringContaining('failed to take') });
    cure();
    expect((await publishFiles({ 'a.yaml': operator }, registry)).stderr).toMatch(/^Pushed/);
  });

  test("Docker's login gets a token that allows pushing", async () => {
    const login = { username: 'author', password: 'hunter2' };
    const registry = await newRegistry({ auth: { type: 'token', ...login } });
    vi.stubEnv(
      'DOCKER_CONFIG',
      await folderOf({ 'config.json': JSON.stringify({ auths: { [registry.host]: login } }) }),
    );
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await publishFiles({ 'a.yaml': crd }, registry)).stderr).toMatch(/^Pushed/);
    expect([registry.requests('/token'), registry.requests('pull%2Cpush')]).toEqual([1, 1]);
  });

  const real = hasUpstream
    ? readdirSync(upstream('kyma/modules')).filter((file) => file.endsWith('.cr.yaml'))
    : [];
  test.skipIf(!hasUpstream)('real modules pass the checks, and arrive whole', async () => {
    const registry = await newRegistry();
    expect(real).not.toEqual([]);
    for (const file of real) {
      const [, module, version] = /^(.*)-([\d.]+)\.cr\.yaml$/.exec(file);
      const [cr, manifest] = [file, file.replace('.cr', '')].map((each) => upstream(`kyma/modules/${each}`));
      const component = `kyma-project.io/module/${module}`;
      const flags = [
        '--name',
        component,
        '--version',
        version,
        '--default-cr',
        cr,
        '--registry',
        registry.url,
      ];
      expect.soft((await publish(manifest, ...flags)).failure, file).toBeUndefined();
      expect((await pull(registry, component, version)).objects).toEqual(
        parseManifests(readFileSync(manifest, 'utf8')),
      );
    }
  });
});

// prettier-ignore
test.each([
  { why: 'containers and full references in variables', images: ['a.test/x:1', 'nginx:1'], env: ['b.test/y:2', 'https://b.test/z:3'], want: ['a.test/x:1', 'b.test/y:2', 'docker.io/library/nginx:1'] },
  { why: 'not an address that reads like an image', images: ['redis:6379'], env: ['redis:6379', 'db:5432'], want: [] },
  { why: 'not two that would replace each other', images: ['a.test/manager:1', 'b.test/manager:1'], env: [], want: [] },
  { why: 'not one without a tag', images: ['a.test/x'], env: ['a.test/path'], want: [] },
])("a descriptor's images: $why", ({ images, env, want }) => {
  const containers = images.map((image) => ({ image, env: env.map((value) => ({ name: 'V', value })) }));
  expect(imagesIn([{ apiVersion: 'apps/v1', kind: 'Deployment', spec: { template: { spec: { containers } } } }])).toEqual(want);
});

describe('the ModuleReleaseMeta', () => {
  const module = { name, version: '2.0.0' };
  const live = (spec, metadata = {}) => ({
    legacy: [],
    meta: { metadata, spec: { moduleName: 'hello', ocmComponentName: name, ...spec } },
  });
  const at = (version, ...channels) => channels.map((channel) => ({ channel, version }));
  const legacy = (...specs) => ({ legacy: specs.map((spec) => ({ spec })) });

  test('keeps all that it does not move, but nothing that the server set', () => {
    const kymaSelector = { matchLabels: { a: 'b' } };
    const annotations = {
      note: 'x',
      'pawl.dev/converged': 'x',
      'kubectl.kubernetes.io/last-applied-configuration': '{}',
    };
    const released = live(
      { channels: at('1.0.0', 'regular', 'fast'), kymaSelector },
      { labels: { team: 'y' }, annotations, resourceVersion: '7' },
    );
    const { metadata, spec } = releaseMetaOf(released, module, {
      namespace: 'kcp-system',
      channel: ['regular', 'dev'],
    });
    expect(metadata).toEqual({
      name: 'hello',
      namespace: 'kcp-system',
      labels: { team: 'y' },
      annotations: { note: 'x' },
    });
    const channels = [...at('2.0.0', 'regular'), ...at('1.0.0', 'fast'), ...at('2.0.0', 'dev')];
    expect(spec).toEqual({ ...released.meta.spec, channels });
  });

  test('of a mandatory module has no channels', () => {
    const { spec } = releaseMetaOf(live({ mandatory: { version: '1.0.0' } }), module, { mandatory: true });
    expect(spec).toEqual({ moduleName: 'hello', ocmComponentName: name, mandatory: { version: '2.0.0' } });
  });

  // prettier-ignore
  test.each([
    ['another component', live({ ocmComponentName: 'a.test/hello', channels: [] }), { channel: ['fast'] }, /its component is a\.test/],
    ['channels for a mandatory module', live({ mandatory: { version: '1.0.0' } }), { channel: ['fast'] }, /it is mandatory/],
    ['a mandatory version in place of channels', live({ channels: at('1.0.0', 'fast') }), { mandatory: true }, /would remove/],
    ['a legacy channel that would be lost', legacy({ channel: 'fast' }, { channel: 'regular' }), { channel: ['fast'] }, /templates for regular:/],
    ['channels for a legacy mandatory module', legacy({ mandatory: true }), { channel: ['fast'] }, /it is mandatory/],
  ])('is refused for %s', (_why, released, target, message) => {
    expect(() => releaseMetaOf(released, module, target)).toThrow(message);
  });
});
