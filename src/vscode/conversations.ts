import { basename } from 'node:path';
import { EventEmitter, type TextDocumentContentProvider, Uri, window, workspace } from 'vscode';
import type { TaskEvent } from '../schema/events.ts';
import { outcomes } from '../schema/outcome.ts';
import { emptyState, fold, type TaskState } from '../schema/task-state.ts';
import { printable } from '../text/printable.ts';
import { indented } from '../text/wording.ts';
import { rawLines } from '../work/event-lines.ts';
import { type ListedTask, latestEvents } from './command-line.ts';

export const scheme = 'codeflower';

/** A conversation is a read-only text document, so nothing that an agent says is ever markup. */
export class Conversations implements TextDocumentContentProvider {
  private readonly changes = new EventEmitter<Uri>();
  readonly onDidChange = this.changes.event;
  private seen = new Map<string, string>();

  async open({ directory }: ListedTask): Promise<void> {
    // VS Code keeps a document for a while after its tab is closed.
    this.changes.fire(uriOf(directory));
    await window.showTextDocument(uriOf(directory));
  }

  isAnyOpen(): boolean {
    return window.visibleTextEditors.some(({ document }) => document.uri.scheme === scheme);
  }

  refresh(tasks: ListedTask[]): void {
    const open = new Set(workspace.textDocuments.flatMap(({ uri }) => (uri.scheme === scheme ? uri.query : [])));
    const before = this.seen;
    // A document that is still being opened may miss this state, so it does not count as seen.
    const shown = tasks.filter(({ directory }) => open.has(directory));
    this.seen = new Map(shown.map((task) => [task.directory, JSON.stringify(task)]));
    for (const directory of open)
      if (before.get(directory) !== this.seen.get(directory)) this.changes.fire(uriOf(directory));
  }

  async provideTextDocumentContent({ query: directory }: Uri): Promise<string> {
    const events = await latestEvents(directory);
    const [first] = events;
    const isWhole = !first || (first.type === 'attempt_started' && first.attempt === 1);
    const lines = isWhole ? [] : ['Earlier events are left out. "codeflower logs --all" prints them.'];
    let state = emptyState;
    for (const event of events) {
      state = fold(state, event);
      lines.push(linesOf(event, state) ?? '');
    }
    return printable(`${lines.filter(Boolean).join('\n')}\n`);
  }
}

function uriOf(directory: string): Uri {
  return Uri.from({ scheme, path: `/${basename(directory)}.codeflower`, query: directory });
}

function linesOf(event: TaskEvent, state: TaskState): string | undefined {
  if (event.type === 'attempt_started') {
    const request = event.followUp ?? event.title ?? '';
    return `${event.attempt > 1 ? '\n' : ''}Attempt ${event.attempt}, with ${event.agent}\n${indented(request)}`;
  }
  // Without the totals, which the latest events alone would get wrong.
  if (event.type === 'finished') return `${outcomes[event.outcome].headline}\n${indented(event.summary)}`;
  return rawLines(event, state);
}
