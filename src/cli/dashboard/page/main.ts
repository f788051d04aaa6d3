// Keeps the three pictures up to date, and says of each how old it is and why it cannot be read.
import type { Pictures, Reading } from '../types.js';
import { byId, show, text } from './dom.js';
import { showFleet, showModules, showRollouts } from './panels.js';

interface Freshness {
  readAt?: number;
  problem?: string;
  /** When the server last said that the picture is not late. */
  confirmedAt?: number;
}

const pollMs = 1000;
const timeoutMs = 10_000;
/** The page can fall behind by itself, as when its tab was hidden or the machine slept. */
const confirmedForMs = 5000;

const subjects: Record<keyof Pictures, string> = {
  fleet: 'clusters and failures',
  rollouts: 'rollouts and the freeze',
  modules: 'module versions',
};
const parts = Object.keys(subjects) as (keyof Pictures)[];
const freshness: Record<keyof Pictures, Freshness> = { fleet: {}, rollouts: {}, modules: {} };

function ageOf(time: number): string {
  const seconds = Math.floor((Date.now() - time) / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

function showFreshness(): void {
  const banners = [];
  for (const part of parts) {
    const { readAt, problem, confirmedAt = 0 } = freshness[part];
    const isStale = !!problem || (!!readAt && Date.now() - confirmedAt > confirmedForMs);
    const age = readAt && `${isStale ? 'Out of date: read' : 'Read'} ${ageOf(readAt)} ago`;
    for (const section of document.querySelectorAll(`[data-part=${part}]`)) {
      section.classList.toggle('stale', isStale);
      show(section.querySelector('.age') as HTMLElement, [age || (problem ? 'Not read' : 'Reading…')]);
    }
    // A screen reader says an alert again whenever it changes, so it has the time and not the age.
    const shown = readAt
      ? `What is shown is from ${new Date(readAt).toISOString().slice(0, 19)}Z. `
      : undefined;
    if (problem)
      banners.push(text('p', 'banner', text('b', '', `Cannot read ${subjects[part]}. `), shown, problem));
  }
  show(byId('problems'), banners);
  document.title = banners.length > 0 ? 'Pawl: out of date' : 'Pawl';
}

async function keepShowing<Part extends keyof Pictures>(
  part: Part,
  draw: (picture: Pictures[Part]) => void,
): Promise<never> {
  const own = freshness[part];
  let known = '';

  async function poll(): Promise<void> {
    const response = await fetch(`${part}.json?known=${known}`, { signal: AbortSignal.timeout(timeoutMs) });
    const { ageMs, digest = '', picture, problem, late } = (await response.json()) as Reading<Pictures[Part]>;
    const now = Date.now();
    if (picture) draw(picture);
    known = digest;
    // While reads fail it is the same picture, so its time must not wander.
    if (ageMs !== undefined && (picture || !problem)) own.readAt = now - ageMs;
    own.problem = problem;
    own.confirmedAt = late ? 0 : Date.now();
  }

  for (;;) {
    if (!document.hidden)
      await poll().catch((error: unknown) => {
        own.problem = `Is "pawl dashboard" still running? ${String(error)}`;
      });
    showFreshness();
    await new Promise((resolve) => setTimeout(resolve, pollMs));
  }
}

setInterval(showFreshness, pollMs);
void keepShowing('fleet', showFleet);
void keepShowing('rollouts', showRollouts);
void keepShowing('modules', showModules);
