/** With these variables, Google's library finds no credentials and dials no metadata server. */
export const noCloud = {
  METADATA_SERVER_DETECTION: 'none',
  GOOGLE_APPLICATION_CREDENTIALS: '',
  google_application_credentials: '',
  CLOUDSDK_CONFIG: '/dev/null',
};
