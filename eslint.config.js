import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const layers = ['cli', 'sandbox', 'features', 'process', 'workflows', 'activities', 'triggers', 'domain'];
const clients = ['kube', 'oci', 'pki'];
const outside = (...own) => [...layers, ...clients].filter((layer) => !own.includes(layer));
const folders = (names) => `^(\\.\\.?/)+(${names.join('|')})/`;

/** Imports point one way. `typesOnly` may be named in types, but none of their code may be loaded. */
const layer = (files, { never, typesOnly = [], extra = [] }) => ({
  files,
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: [
          { regex: folders(never), message: 'Imports point one way: see docs/explanation/architecture.md.' },
          ...typesOnly.map((name) => ({ regex: folders([name]), allowTypeImports: true })),
          ...extra,
        ],
      },
    ],
  },
});
const noTemporal = { regex: '^@temporalio/', message: 'This layer knows nothing of Temporal.' };
const noIo = { regex: '^(undici|node:(fs|net|tls|https?|child_process))', message: 'No I/O in this layer.' };

export default defineConfig(
  { ignores: ['dist', '.pawl'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  {
    rules: {
      'no-undef': 'off',
      eqeqeq: 'error',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', varsIgnorePattern: '^_', ignoreRestSiblings: true },
      ],
    },
  },
  {
    files: ['src/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
      '@typescript-eslint/only-throw-error': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  {
    files: ['src/activities/kyma/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: "CallExpression[callee.property.name='delete'][callee.object.name!='controlPlane']",
          message:
            'Delete from a runtime with deleteInWaves, which asks the guard: see docs/explanation/safety.md.',
        },
      ],
    },
  },
  layer(['src/*.ts', 'src/features/**', 'src/process/**'], { never: ['sandbox', 'cli'] }),
  layer(['src/workflows/**'], {
    never: outside('workflows', 'domain', 'activities'),
    typesOnly: ['activities'],
    extra: [{ regex: '^node:', message: 'Workflows are deterministic.' }],
  }),
  layer(['src/activities/**'], { never: outside('activities', 'domain', ...clients) }),
  layer(['src/triggers/**'], { never: outside('triggers', 'domain', ...clients) }),
  layer(['src/domain/**'], {
    never: outside('domain', 'kube'),
    typesOnly: ['kube'],
    extra: [noTemporal, noIo],
  }),
  layer(['src/{kube,oci,pki,support}/**'], { never: layers, extra: [noTemporal] }),
);
