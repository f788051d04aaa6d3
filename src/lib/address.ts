export interface Address {
  /** When absent, the server listens on every interface. */
  host?: string;
  port: number;
}

/** Reads Go's `host:port`, `:port` and `[::1]:port`. The result can be passed to `server.listen`. */
export function parseAddress(text: string): Address | undefined {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:/\s[\]]*)):(\d{1,5})$/.exec(text) ?? [];
  if (port === undefined || Number(port) > 65535) return undefined;
  return { host: bracketed ?? (plain || undefined), port: Number(port) };
}
