// The Temporal UI in headless Chromium, as a person uses it.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { runPath } from '../../../src/engine/links.js';
import { onPath } from '../../../src/sandbox/host/binaries.js';
import { eventually } from '../../support/index.js';

const quiet = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--no-proxy-server',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export function launchChromium() {
  const executablePath = process.env.PAWL_CHROMIUM ?? onPath('chromium') ?? onPath('chromium-browser');
  if (!executablePath) throw new Error('put chromium on PATH, or name it in PAWL_CHROMIUM');
  return chromium.launch({ executablePath, args: quiet });
}

/** Each `save` leaves a screenshot and the page's text in `folder`. */
export async function openUi(origin: string, folder: string) {
  await mkdir(folder, { recursive: true });
  const browser = await launchChromium();
  const context = await browser.newContext({
    viewport: { width: 1440, height: 1200 },
    colorScheme: 'light',
    reducedMotion: 'reduce',
    serviceWorkers: 'block',
    bypassCSP: true,
  });
  // Without a GPU, the pulse of each "Running" badge keeps a core busy.
  await context.addInitScript(`addEventListener('DOMContentLoaded', () =>
    document.head.insertAdjacentHTML('beforeend', '<style>* { animation: none !important; transition: none !important }</style>'))`);
  context.setDefaultTimeout(30_000);
  await context.route(
    (url) => url.origin !== origin,
    (route) => route.abort(),
  );
  await context.route(
    (url) => url.origin === origin && url.pathname === '/api/v1/settings',
    async (route) => {
      const settings = await (await fetch(route.request().url())).json();
      await route.fulfill({ json: { ...settings, NotifyOnNewVersion: false, DisableNewsFetch: true } });
    },
  );
  const page = await context.newPage();
  await page.goto(`${origin}/namespaces/default/workflows`);
  const button = (name: string) => page.getByRole('button', { name, exact: true }).filter({ visible: true });
  const confirm = () => page.locator('dialog[open]').getByTestId('confirm-modal-button').click();
  const pane = (id: string) => page.frameLocator(`#user-metadata-${id}`).locator('main');

  async function save(name: string) {
    await page.screenshot({ path: join(folder, `${name}.png`) });
    const texts = page.frames().map((frame) => frame.evaluate('document.body?.innerText').catch(String));
    await writeFile(join(folder, `${name}.txt`), (await Promise.all(texts)).join('\n\n'));
  }

  return {
    save,
    close: () => browser.close(),

    /** Loads a page by its path. A pane is `summary`, `details` or `current-details`. */
    async visit(path: string) {
      await page.goto(`${origin}/${path}`);
      return {
        async text(id: string) {
          await pane(id).locator('p').first().waitFor();
          return pane(id).innerText();
        },
        target: (id: string, name: string) =>
          pane(id)
            .getByRole('link', { name, exact: true })
            .evaluate((anchor) => anchor.href),
        /** Resolves with the address of the run's page that the link opens. */
        async follow(id: string, name: string) {
          const link = pane(id).getByRole('link', { name, exact: true });
          const [tab] = await Promise.all([context.waitForEvent('page'), link.click()]);
          await tab.getByTestId('user-metadata-tab').waitFor();
          const url = tab.url();
          await tab.close();
          return url;
        },
        async shows(tab: string, text: string) {
          await page.getByTestId(tab).click();
          await page.getByText(text).first().waitFor();
        },
        async rows() {
          const rows = page.getByTestId('workflows-summary-configurable-table-row');
          await rows.first().waitFor();
          return rows.allInnerTexts();
        },
      };
    },

    /** The page that the UI puts in a frame to show this Markdown. */
    async render(markdown: string) {
      const tab = await context.newPage();
      await tab.goto(`${origin}/render?content=${encodeURIComponent(markdown)}`);
      return tab;
    },

    /** Types a filter into the list of workflows, and waits until the IDs listed pass `check`. */
    async filter(query: string, check: (ids: string[]) => void) {
      const back = page.getByTestId('back-to-workflows');
      if (await back.isVisible()) await back.click();
      const [toggle, input] = ['toggle-manual-query', 'manual-search-input'].map((id) =>
        page.getByTestId(id),
      );
      await toggle.waitFor();
      if (!(await input.isVisible())) await toggle.click();
      await input.fill(query);
      await input.press('Enter');
      const rows = page.getByTestId('workflows-summary-configurable-table-row');
      await eventually(
        async () => check((await rows.allInnerTexts()).map((row) => /\S+\/\S+\/\S+/.exec(row)?.[0] ?? row)),
        { timeoutMs: 30_000 },
      );
    },

    /** Opens a listed run, and reads its summary and current details. */
    async read(workflowId: string) {
      await page.getByRole('link', { name: workflowId, exact: true }).click();
      await page.getByTestId('user-metadata-tab').click();
      await pane('current-details').locator('h3').waitFor();
      return {
        summary: await pane('summary').innerText(),
        details: await pane('current-details').innerText(),
      };
    },

    /** Once for each load of the page: a second signal in quick succession has left the UI's dialog stuck. */
    async signal(name: string, data?: string) {
      await button('More Actions').click();
      await page.getByTestId('signal-button').filter({ visible: true }).click();
      await page.locator('dialog[open]').getByTestId('signal-select-button').click();
      const option = page.getByRole('option', { name: new RegExp(`^${name}\\b`) });
      await option.waitFor();
      await save(`signal-${name}`);
      await option.click();
      if (data) await page.locator('dialog[open] .cm-content').fill(data);
      const sent = page.waitForResponse(
        (response) => response.url().includes(`/signal/${name}`) && response.ok(),
      );
      await confirm();
      await sent;
    },

    /** Goes straight to a run's current details. */
    async open(workflowId: string, runId: string) {
      await page.goto(`${origin}/${runPath('default', { workflowId, runId })}`);
      await pane('current-details').locator('h3').waitFor();
      return pane('current-details').innerText();
    },

    /** The text of the page that a link in the current details leads to. */
    async peek(name: string) {
      const link = pane('current-details').getByRole('link', { name, exact: true });
      const tab = await context.newPage();
      await tab.goto(await link.evaluate((anchor) => anchor.href));
      await tab.getByTestId('user-metadata-tab').waitFor();
      return tab.innerText('body').finally(() => tab.close());
    },

    async cancel() {
      await button('Request Cancellation').click();
      await confirm();
      await page.getByText('Workflow canceled.').first().waitFor();
    },
  };
}
