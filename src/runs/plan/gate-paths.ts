import { posix } from 'node:path';
import type { RunPlan } from './plan-schema.ts';

/** What checks get from the base commit: the paths that the plan names, and each script that a check starts with. */
export function gatePaths(plan: RunPlan, checks: string[]): string[] {
  const scripts = checks.flatMap((check) => {
    const [, shell, word = ''] = /^\s*((?:ba|z)?sh\s+)?([\w.][\w./-]*)(?=\s|;|$)/.exec(check) ?? [];
    return shell || word.includes('/') ? word : [];
  });
  const paths = [...(plan.from_base ?? []), ...scripts].map((path) => posix.normalize(path).replace(/\/$/, ''));
  return [...new Set(paths)];
}
