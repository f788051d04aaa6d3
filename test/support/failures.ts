/** What this test file knows about its failures. Worlds add their logs, and keep their folders after one. */
export const failures = {
  seen: false,
  explainers: new Set<() => string>(),
};
