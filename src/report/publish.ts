import { closeSync, constants, lstatSync, openSync, readSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { withTemporaryFile } from '../store/atomic-file.ts';

/** Puts report.html into an output folder. Anything else of that name is kept, and its new path is returned. */
export function publishPage(directory: string, taskId: string, page: string): string | undefined {
  const path = join(directory, 'report.html');
  return withTemporaryFile(directory, page, {}, (temporary) => {
    let kept: string | undefined;
    if (exists(path) && !isReportOf(path, taskId)) {
      for (let count = 1; !kept || exists(kept); count++) kept = join(directory, `report.earlier-${count}.html`);
      renameSync(path, kept);
    }
    renameSync(temporary, path);
    return kept;
  });
}

function exists(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

/** The sandbox may have put a link or a pipe there. */
function isReportOf(path: string, taskId: string): boolean {
  try {
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const start = Buffer.alloc(256);
      readSync(descriptor, start, 0, start.length, 0);
      return start.includes(`<meta name="codeflower-task" content="${taskId}">`);
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return false;
  }
}
