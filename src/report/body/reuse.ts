import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../../store/atomic-file.ts';
import type { Block, Draft, Loaded, Rendered } from './draft.ts';

/** A chart is slow to draw, so it is kept for as long as its lines and its file stay the same. */
export function reusing(draft: Draft, lines: string, render: (file: Loaded) => Promise<Rendered>): Block['render'] {
  return async (file) => {
    const recipe = JSON.stringify([lines, file.copy, file.size, file.isWhole]);
    const name = createHash('sha256').update(recipe).digest('hex').slice(0, 32);
    const path = join(draft.job.directory, name);
    const isKept = draft.job.reusable?.includes(name) && existsSync(path);
    const rendered: Rendered = isKept ? JSON.parse(readFileSync(path, 'utf8')) : await render(file);
    if (!isKept) replaceFile(path, JSON.stringify(rendered));
    draft.charts.push(name);
    return rendered;
  };
}
