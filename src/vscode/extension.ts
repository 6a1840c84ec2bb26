import { homedir } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { commands, type ExtensionContext, ProgressLocation, window, workspace } from 'vscode';
import { printable } from '../text/printable.ts';
import { messageOf } from '../text/user-error.ts';
import { continueTask, type ListedTask, listTasks, program, taskLimit } from './command-line.ts';
import { Conversations, scheme } from './conversations.ts';
import { Reports } from './reports.ts';
import { stateOf, TaskTree } from './task-tree.ts';

const pollMs = 2_000;
/** `list` asks Slurm about a queued task, and a scheduler is shared. */
const queuedPollMs = 30_000;

export function activate({ subscriptions }: ExtensionContext): void {
  const [tree, conversations, reports] = [new TaskTree(), new Conversations(), new Reports()];
  const view = window.createTreeView('codeflower.tasks', { treeDataProvider: tree });
  const actions = {
    conversation: (task: ListedTask) => conversations.open(task),
    report: (task: ListedTask) => reports.open(task),
    followUp,
    terminal: openTerminal,
  };
  let isActive = true;
  let dueAt = 0;
  subscriptions.push(
    view,
    view.onDidChangeVisibility(() => (dueAt = 0)),
    workspace.registerTextDocumentContentProvider(scheme, conversations),
    ...Object.entries(actions).map(([name, action]) =>
      commands.registerCommand(`codeflower.${name}`, (task?: ListedTask) => act(action, task).then(() => (dueAt = 0))),
    ),
    { dispose: () => (isActive = false) },
  );

  async function refresh(): Promise<void> {
    await reports.refresh();
    if (Date.now() < dueAt || !(view.visible || conversations.isAnyOpen())) return;
    const tasks = await listTasks();
    dueAt = tasks.some(({ state }) => state === 'queued' || state === 'unknown') ? Date.now() + queuedPollMs : 0;
    tree.show(tasks);
    conversations.refresh(tasks);
    const limitNote = tasks.length === taskLimit ? `The latest ${taskLimit} tasks.` : '';
    view.message = tasks.length === 0 ? 'There are no tasks yet. Start one with "codeflower task".' : limitNote;
  }

  void (async () => {
    while (isActive) {
      await refresh().catch((error) => {
        // States that cannot be brought up to date would mislead.
        tree.show([]);
        view.message = plainMessage(error);
      });
      await sleep(pollMs);
    }
  })();
}

/** From the command palette there is no task yet. */
async function act(action: (task: ListedTask) => unknown, given: ListedTask | undefined): Promise<void> {
  try {
    const task = given ?? (await pickTask());
    if (task) await action(task);
  } catch (error) {
    void window.showErrorMessage(plainMessage(error));
  }
}

async function pickTask(): Promise<ListedTask | undefined> {
  const choices = (await listTasks()).map((task) => ({
    label: printable(task.title),
    description: `${stateOf(task)}, ${task.project}, ${task.id}`,
    task,
  }));
  return (await window.showQuickPick(choices, { placeHolder: 'Which task?', matchOnDescription: true }))?.task;
}

async function followUp({ id, directory }: ListedTask): Promise<void> {
  const prompt = `A follow-up for task ${id}. Leave it empty to let the task go on as it was`;
  const text = await window.showInputBox({ prompt, ignoreFocusOut: true });
  if (text === undefined) return;
  const progress = { location: ProgressLocation.Window, title: `Continuing task ${id}` };
  await window.withProgress(progress, () => continueTask(directory, text.trim()));
}

/** VS Code closes a terminal with its program, so the shell keeps an error on the screen. The words are never its code. */
function openTerminal({ id, directory }: ListedTask): void {
  const script = '"$@" || { echo "Press Enter to close."; read -r line; }';
  const shellArgs = ['-c', script, 'sh', program(), 'interactive', '--continue', directory];
  window
    .createTerminal({ name: `codeflower ${id}`, shellPath: '/bin/sh', shellArgs, cwd: homedir(), isTransient: true })
    .show();
}

/** In a message VS Code makes a link of [text](target), and such a link can run a command. */
function plainMessage(error: unknown): string {
  return printable(messageOf(error)).replaceAll('](', '] (');
}
