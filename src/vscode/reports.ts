import { readFile, stat } from 'node:fs/promises';
import { ViewColumn, type WebviewPanel, window } from 'vscode';
import { taskFolder } from '../store/task-folder.ts';
import type { ListedTask } from './command-line.ts';

interface Shown {
  panel: WebviewPanel;
  writtenAt?: number;
}

/** Shows the copy in the task's folder. The one in the output folder is within the agent's reach. */
export class Reports {
  private readonly shown = new Map<string, Shown>();

  async open({ id, directory }: ListedTask): Promise<void> {
    const file = taskFolder(directory).report;
    if (!(await writtenAt(file)))
      throw new Error(`Task ${id} has no report: none was asked for, or none is written yet.`);
    if (!this.shown.has(file)) {
      const options = { enableScripts: true, enableForms: false, enableFindWidget: true, localResourceRoots: [] };
      const panel = window.createWebviewPanel('codeflower.report', `Report ${id}`, ViewColumn.Active, options);
      panel.onDidDispose(() => this.shown.delete(file));
      this.shown.set(file, { panel });
    }
    this.shown.get(file)?.panel.reveal();
    await this.refresh();
  }

  async refresh(): Promise<void> {
    for (const [file, report] of this.shown) {
      const time = await writtenAt(file);
      if (!time || time === report.writtenAt) continue;
      report.writtenAt = time;
      // The page of a running task would load itself again, which leaves a webview blank.
      const html = (await readFile(file, 'utf8')).replace(/<body data-running="[^"]*"/, '<body');
      if (this.shown.get(file) === report) report.panel.webview.html = html;
    }
  }
}

async function writtenAt(file: string): Promise<number | undefined> {
  return (await stat(file).catch(() => undefined))?.mtimeMs;
}
