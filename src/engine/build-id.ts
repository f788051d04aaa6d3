/** Names this build of Pawl. The build replaces the value with a digest of the sources and the lock file. */
export const buildId: string = 'unbuilt';
