type LogMethod = (fields: object, message: string) => void;

/** Messages are fixed text; whatever varies goes in the fields. A pino logger fits. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: object): Logger;
}
