import { join } from 'node:path';

declare const BUNDLE_DIRECTORY: string | undefined;

/** The installed package's folder, which has dist/ and images/. */
export const packageRoot: string =
  typeof BUNDLE_DIRECTORY === 'string' ? join(BUNDLE_DIRECTORY, '..') : join(import.meta.dirname, '..', '..');
