// Every parser of Pawl's own, with something that it reads and the pieces of its syntax.
import { expect } from 'vitest';
import {
  legacyReleaseOf,
  readDescriptor,
  releaseOf,
  repositoryOf,
} from '../../../src/operations/kyma/rules/descriptor.js';
import { parseMaintenancePolicy, resolveWindow } from '../../../src/operations/kyma/rules/maintenance.js';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { convergedOf, holdOf, annotationKeys } from '../../../src/engine/annotations.js';
import { parseWorkflowId, workflowIdOf } from '../../../src/engine/operation.js';
import { readContents } from '../../../src/operations/packages/rules/contents.js';
import { parsePolicy } from '../../../src/operations/rollout/rules/policy.js';
import { nextFiring, scheduleProblem } from '../../../src/operations/shoot/rules/schedules.js';
import { parseServerVersion } from '../../../src/operations/shoot/rules/versions.js';
import { isInWindow, nextWindowMoment } from '../../../src/operations/shoot/rules/window.js';
import { answerReview } from '../../../src/operations/webhook/rules/admission.js';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { scrub } from '../../../src/lib/kube/http/replies.js';
import { parseManifests, parseYaml } from '../../../src/lib/kube/yaml.js';
import { parseDockerConfig, scopeOf } from '../../../src/lib/oci/credentials.js';
import { formatReference, parseReference } from '../../../src/lib/oci/reference.js';
import { createAuthority, joinBundle, splitBundle } from '../../../src/lib/pki/index.js';
import { float, int } from '../../../src/lib/flags.js';
import { parseAddress } from '../../../src/lib/address.js';
import { formatDuration, parseDuration } from '../../../src/lib/duration.js';
import { parseEvent } from '../../../src/operations/watcher/listener/event.js';
import { forwardedCertificate } from '../../../src/operations/watcher/listener/forwarded-certificate.js';

export interface Parser {
  name: string;
  /** Text, or a structure as JSON would give it. */
  sample: unknown;
  tokens: string[];
  /** The classes of the errors that it may throw. */
  refusals?: string[];
  /** Parses, and asserts what must hold of whatever it accepts. */
  read(input): unknown;
}

const now = new Date('2030-01-31T12:00:00Z');
const { certificate } = await createAuthority({ commonName: 'sender', lifetimeMs: 3_600_000 });
const shootWith = (spec) => ({ metadata: { name: 'a', uid: 'a' }, spec });
const asText = (value) => (typeof value === 'string' ? value : JSON.stringify(value));

const repositoryContexts = [{ baseUrl: 'registry.test/a', subPath: 'b', componentNameMapping: 'urlPath' }];
const resources = [
  {
    name: 'raw-manifest',
    access: { type: 'localBlob', localReference: 'sha256:0', mediaType: 'application/x-tar' },
    labels: [{ name: 'oci-registry-cred', value: { team: 'a' } }],
  },
  { name: 'image', access: { type: 'ociArtifact', imageReference: 'registry.test/a:1' } },
];
const descriptor = (name: string, sample: object): Parser => ({
  name,
  sample,
  tokens: ['/', '/v1', '+'],
  refusals: ['InvalidDescriptor'],
  read(raw) {
    const read = readDescriptor(raw);
    for (const { source, version } of [legacyReleaseOf(read), releaseOf(read, 'registry.test')])
      expect([repositoryOf(source), source.ref, version].every((text) => text.length > 0)).toBe(true);
  },
});

export const parsers: Parser[] = [
  {
    name: 'the forwarded certificate header',
    sample: `By=spiffe://a;Hash=ab;Cert="${encodeURIComponent(certificate)}";Subject="CN=a,O=b"`,
    tokens: ['Cert=', ';', ',', '"', '%', '%0A', '+', '-----'],
    read: (line) => expect(typeof (forwardedCertificate(line)?.commonName ?? '')).toBe('string'),
  },
  {
    name: 'a duration',
    sample: '-1h30m2.5s100ms',
    tokens: ['1', '0', '.', 'h', 'ns', 'µs', '-', '1s', 'e9'],
    read(text) {
      const ms = parseDuration(text);
      // A double cannot hold the nanoseconds of a long one.
      if (ms !== undefined) expect(parseDuration(formatDuration(ms))).toBeCloseTo(ms, 2);
    },
  },
  {
    name: "a Kyma's maintenance policy",
    sample: {
      rules: [
        {
          match: { plan: '(?i)trial|free', region: 'eu' },
          windows: [{ days: ['Sat', 'Sun'], begin: '21:00:00+02:00', end: '01:00:00Z' }],
        },
      ],
      default: { begin: '2030-02-28T21:00:00Z', end: '2030-03-01T00:00:00.5+01:00' },
    },
    tokens: ['0', '9', ':', 'Z', '(', '-', '(?i)'],
    refusals: ['InvalidPolicy', 'NoMaintenanceWindow'],
    read(value) {
      const policy = parseMaintenancePolicy(asText(value));
      for (const plan of ['trial', 'other']) {
        const { begin, end } = resolveWindow(policy, { [labels.plan]: plan }, now, 60_000);
        expect(+end).toBeGreaterThan(Math.max(+begin, +now));
      }
    },
  },
  {
    name: "a shoot's maintenance window",
    sample: '220000+0100 233000-0230',
    tokens: ['0', '9', '24', '+', '-', ':'],
    read(text) {
      const [begin, end] = text.split(' ');
      const shoot = shootWith({ maintenance: { timeWindow: { begin, end } } });
      const moment = nextWindowMoment(shoot, now);
      expect([moment > now, +moment - +now <= 48 * 3_600_000, isInWindow(shoot, moment)]).not.toContain(
        false,
      );
    },
  },
  {
    name: 'a hibernation schedule',
    sample: '*/5 20 1-31 * MON,FRI|Europe/Berlin',
    tokens: ['*', '/', '-', ',', '0', '1,', ' ', 'L', '#'],
    read(text) {
      const [start, location] = text.split('|');
      const shoot = shootWith({ hibernation: { schedules: [{ start, location }] } });
      if (start && !scheduleProblem(shoot, now)) expect(+nextFiring(shoot, now)).toBeGreaterThan(+now);
    },
  },
  descriptor('a v2 descriptor', {
    meta: { schemaVersion: 'v2' },
    component: { name: 'a.test/b', version: '1.0.0', repositoryContexts, resources },
  }),
  descriptor('a v3alpha1 descriptor', {
    apiVersion: 'ocm.software/v3alpha1',
    metadata: { name: 'a.test/b', version: '1.0.0' },
    repositoryContexts,
    spec: { resources },
  }),
  {
    name: 'a manifest',
    sample:
      '# a\n---\napiVersion: v1\nkind: List\nitems:\n- &a\n  {apiVersion: v1, kind: A, metadata: {name: a}}\n' +
      '- <<: *a\n  spec:\n  - - 0x1_f\n    -\n  - !!binary YQ==\n  - |\n    text\n  - "1e3"\n',
    tokens: [
      '\n',
      '\r',
      ' ',
      '- ',
      '-\n',
      '#\n',
      '---\n',
      '*a',
      '<<: ',
      '[',
      '? ',
      '1',
      '1_',
      '!!',
      '\uFEFF',
    ],
    refusals: ['InvalidYaml', 'LimitExceeded'],
    read(text) {
      const json = JSON.stringify(parseManifests(text));
      expect(JSON.stringify(parseYaml(json)[0])).toBe(json);
    },
  },
  {
    name: 'a kubeconfig',
    sample: {
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a', namespace: 'a' } }],
      clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:0/a', 'tls-server-name': 'a' } }],
      users: [{ name: 'a', user: { token: 'a' } }],
    },
    tokens: ['/', ':', '@', '['],
    refusals: ['InvalidKubeconfig'],
    read: (value) => expect(accessFromText(asText(value)).server).toMatch(/http/i),
  },
  {
    name: 'an OCI reference',
    sample: `https://registry.test:5000/a-b/c_d:v1.0@sha256:${'a'.repeat(64)}`,
    tokens: ['/', ':', '@', '.', '-', '_', 'a', 'a-', '://', '[::1]'],
    refusals: ['InvalidReference'],
    read(text) {
      const { origin: _scheme, ...parts } = parseReference(text, 'default.test');
      expect(parseReference(formatReference(parts))).toMatchObject(parts);
    },
  },
  {
    name: 'a Docker configuration',
    sample: { auths: { 'https://*.test/v1/': { auth: 'YTpi', username: 'a', password: 'b' } } },
    tokens: ['=', '\n', '/'],
    refusals: ['InvalidCredentials'],
    read: (value) => parseDockerConfig(asText(value), 'a Secret').map(scopeOf),
  },
  {
    name: 'a certificate bundle',
    sample: `# a\n${certificate}`,
    tokens: ['-----BEGIN ', '-', '\n', '\r', 'A', '='],
    refusals: ['InvalidCertificate'],
    read: (text) => expect(splitBundle(joinBundle([text]))).toEqual([...new Set(splitBundle(text))]),
  },
  {
    name: "a watcher's event",
    sample: { owner: { Namespace: 'a', Name: 'b' }, watched: {}, watchedGvk: { group: 'a' } },
    tokens: ['/', '"'],
    read: (value) => expect(typeof (parseEvent(asText(value))?.owner.name ?? '')).toBe('string'),
  },
  {
    name: 'an admission review',
    sample: { apiVersion: 'admission.k8s.io/v1', request: { uid: 'a', object: {} } },
    tokens: ['/', '"'],
    read: (value) => answerReview(asText(value), () => undefined),
  },
  {
    name: 'a rollout policy',
    sample: {
      modules: ['a'],
      waves: [
        { name: 'a', selector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] }] } },
        { name: 'b', percent: 100, soak: '1m', approval: 'manual' },
      ],
      maxFailures: '2%',
    },
    tokens: ['1', '%', 'm'],
    read(spec) {
      const { policy, invalid } = parsePolicy({ metadata: { name: 'a' }, spec });
      expect(policy?.waves.length ?? invalid.length).toBeGreaterThan(0);
    },
  },
  {
    name: "a package's meta object",
    sample: { crossplane: { version: '>=1' }, dependsOn: [{ provider: 'a/b', version: '>=v1.0.0' }] },
    tokens: ['/', ' ', '1'],
    refusals: ['InvalidPackage'],
    read: (spec) =>
      readContents(
        [{ apiVersion: 'meta.pkg.crossplane.io/v1', kind: 'Provider', metadata: {}, spec }],
        'provider',
      ),
  },
  {
    name: "Pawl's marks",
    sample: {
      inputs: 'a',
      dueAt: now.toISOString(),
      specs: { a: 'b' },
      deleting: false,
      since: '',
      runId: '',
    },
    tokens: ['0', ':'],
    read(value) {
      const annotations = { [annotationKeys.hold]: asText(value), [annotationKeys.converged]: asText(value) };
      expect(holdOf({ metadata: { annotations } }), 'a garbled hold holds').toBeDefined();
      expect(+new Date(convergedOf({ metadata: { annotations } })?.dueAt ?? 0)).not.toBeNaN();
    },
  },
  {
    name: 'a workflow ID',
    sample: 'rollout/kcp-system/a/regular',
    tokens: ['/', 'kyma/', 'constructor'],
    read(id) {
      const ref = parseWorkflowId(id);
      if (ref) expect(workflowIdOf(ref)).toBe(id);
    },
  },
  {
    name: 'an address',
    sample: '[::1]:8080',
    tokens: [':', '[', ']', '9', 'a'],
    read: (text) => expect(parseAddress(text)?.port ?? 0).toBeLessThan(65_536),
  },
  {
    name: "a flag's number",
    sample: '-1_0',
    tokens: ['0', '1', '_', '0x', '1_', '.', 'e'],
    read: (text) => expect([int, float].every((flag) => isFinite(flag(0, '').parse(text) ?? 0))).toBe(true),
  },
  {
    name: "a server's version",
    sample: 'v1.34.1-gke.12+abc',
    tokens: ['v', '1', '.', '-', '+'],
    refusals: ['InvalidVersion'],
    read: (text) => expect(parseServerVersion(text)).toMatch(/^\d+\.\d+\.\d+$/),
  },
  {
    name: "an API server's error message",
    sample: 'Secret "a" is invalid: data: Invalid value: map[string]{"a": ["b\\"c"]}: must match [a-z]{1,3}',
    tokens: ['"', '\\', '{', '[', 'map[', '{1', ' ', '\n@@ '],
    read: (message) => expect(scrub(message, ['b', 'longer one']).length).toBeLessThanOrEqual(700),
  },
];
