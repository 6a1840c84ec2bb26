import { EventEmitter, ThemeIcon, type TreeDataProvider, type TreeItem, TreeItemCollapsibleState } from 'vscode';
import { printable } from '../text/printable.ts';
import type { ListedTask } from './command-line.ts';

/** A project is its folder. */
type Row = string | ListedTask;

/** Projects and their tasks, the latest first. */
export class TaskTree implements TreeDataProvider<Row> {
  private readonly changes = new EventEmitter<void>();
  readonly onDidChangeTreeData = this.changes.event;
  private tasks: ListedTask[] = [];

  /** Drawing anew takes the buttons from under the pointer, so it waits for a change that shows. */
  show(tasks: ListedTask[]): void {
    const looks = (list: ListedTask[]): string => JSON.stringify(list.map((task) => ({ ...task, updatedAt: '' })));
    if (looks(tasks) === looks(this.tasks)) return;
    this.tasks = tasks;
    this.changes.fire();
  }

  getChildren(project?: Row): Row[] {
    if (project === undefined) return [...new Set(this.tasks.map(({ projectDirectory }) => projectDirectory))];
    return this.tasks.filter(({ projectDirectory }) => projectDirectory === project);
  }

  getTreeItem(row: Row): TreeItem {
    if (typeof row === 'string') {
      const label = this.tasks.find(({ projectDirectory }) => projectDirectory === row)?.project ?? row;
      return { id: row, label, tooltip: row, collapsibleState: TreeItemCollapsibleState.Expanded };
    }
    const { id, directory, title, state, summary } = row;
    return {
      id: directory,
      // The state comes first: in a narrow view a long request would push it out of sight.
      label: stateOf(row),
      description: printable(title),
      tooltip: printable([`${id}: ${title}`, summary].filter(Boolean).join('\n')),
      accessibilityInformation: { label: printable(`${stateOf(row)}: ${title}`) },
      iconPath: new ThemeIcon(iconOf(row)),
      contextValue: state,
      command: { command: 'codeflower.conversation', title: 'Show Conversation', arguments: [row] },
    };
  }
}

export function stateOf({ state, outcome }: ListedTask): string {
  return (outcome ?? state).replaceAll('_', ' ');
}

function iconOf({ state, outcome }: ListedTask): string {
  if (outcome) return outcome === 'done' ? 'pass' : 'warning';
  return state === 'running' ? 'play-circle' : 'watch';
}
