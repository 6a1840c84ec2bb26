import { previewHandoff } from '../../git/apply/handoff.ts';
import { diffHtml } from '../../runs/report/diff-html.ts';
import type { Settings } from '../../schema/spec.ts';
import type { TaskFolder } from '../../store/task-folder.ts';
import { messageOf } from '../../text/user-error.ts';
import { formatCount, shellWord } from '../../text/wording.ts';
import template from './apply.html.hbs';
import type { Page } from './view.ts';

/** The diff, and the form that applies exactly that. */
export async function changesHtml(task: TaskFolder, settings: Settings | undefined): Promise<Page['regions']> {
  try {
    const { files, patch, ...handoff } = await previewHandoff(task);
    const { commit, destination } = handoff;
    return {
      diff: diffHtml({ files, patch }, settings),
      apply: template({
        ...handoff,
        count: formatCount(files.length, 'file'),
        commit: commit.slice(0, 12),
        head: destination.commit?.slice(0, 12),
        repository: shellWord(destination.repository),
      }),
    };
  } catch (error) {
    return { apply: template({ problem: messageOf(error) }) };
  }
}
