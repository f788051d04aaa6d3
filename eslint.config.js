import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const libUsers = ['engine', 'operations', 'activities', 'workflows', 'process', 'cli', 'sandbox'];
const above = (folder) => libUsers.slice(libUsers.indexOf(folder) + 1);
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
const onlyRules = {
  regex: '/operations/(?![a-z]+/rules/)',
  message: "Of an operation's folder, workflows and activities import only its rules.",
};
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
  layer(['src/*.ts', 'src/process/**'], { never: ['cli', 'sandbox'] }),
  layer(['src/workflows/**'], {
    never: above('workflows'),
    typesOnly: ['activities'],
    extra: [onlyRules, { regex: '^node:', message: 'Workflows are deterministic.' }],
  }),
  layer(['src/activities/**'], { never: above('activities'), extra: [onlyRules] }),
  layer(['src/operations/**'], { never: above('activities') }),
  layer(['src/operations/*/rules/**'], { never: above('operations'), extra: [noTemporal, noIo] }),
  layer(['src/engine/**'], { never: above('engine') }),
  layer(['src/lib/**'], { never: libUsers, extra: [noTemporal] }),
);
