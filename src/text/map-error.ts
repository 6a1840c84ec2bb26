import { closest } from 'fastest-levenshtein';
import type * as z from 'zod/mini';

/** The message for a strict object: an unknown key is told its nearest neighbour. */
export function mapError(shape: object, otherwise: string): (issue: z.core.$ZodRawIssue) => string {
  return (issue) => {
    if (issue.code !== 'unrecognized_keys') return otherwise;
    const [key = ''] = issue.keys;
    return `has the unknown key "${key}". Did you mean "${closest(key.toLowerCase(), Object.keys(shape))}"?`;
  };
}
