/** What a check found wrong. */
export interface Finding {
  message: string;
  /** A warning does not stop the push. */
  isWarning?: boolean;
}
