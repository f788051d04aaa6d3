// What tsc leaves undone: the workflow bundle, which a worker would otherwise build at every start.
import { chmod, writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const inDist = (path) => fileURLToPath(new URL(`../dist/${path}`, import.meta.url));

const { code } = await bundleWorkflowCode({
  workflowsPath: inDist('workflows/index.js'),
  workflowInterceptorModules: [inDist('workflows/runner/interceptors.js')],
  logger: new DefaultLogger('WARN'),
});
await writeFile(inDist('workflow-bundle.js'), code);
await chmod(inDist('cli/main.js'), 0o755);
