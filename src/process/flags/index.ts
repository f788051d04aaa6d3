/** Values by flag name. Durations are milliseconds. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Flags = Record<string, any>;
