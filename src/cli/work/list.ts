import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { loadConfig } from '../../config/config.ts';
import { type ProjectFlags, searchScope } from '../../config/project.ts';
import { outcomes } from '../../schema/outcome.ts';
import type { TaskSpec } from '../../schema/spec.ts';
import { tasksIn } from '../../store/find-task.ts';
import { readSpec, taskFolder } from '../../store/task-folder.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { UserError } from '../../text/user-error.ts';
import { formatCount, formatDuration } from '../../text/wording.ts';
import { type Found, mapStatuses } from '../../work/status.ts';

interface ListFlags extends ProjectFlags {
  config?: string;
  only?: string[];
  agent?: string;
  since?: number;
  search?: string;
  limit?: number;
  json?: boolean;
}

type Row = ReturnType<typeof rowOf>;

export const filterWords = ['queued', 'running', 'ended', 'unknown', 'not_done', ...Object.keys(outcomes)];

export async function listCommand(flags: ListFlags): Promise<void> {
  const unknown = flags.only?.find((word) => !filterWords.includes(word));
  if (unknown)
    throw new UserError(`--only "${unknown}" is no state or outcome. Choose from: ${filterWords.join(', ')}.`);
  const scope = searchScope(flags, await loadConfig(flags.config));
  if (scope.project && !existsSync(scope.project))
    throw new UserError(`There is no project ${scope.project}. Leave out --project and --state to list all.`);
  const rows = (await mapStatuses(tasksIn(scope), rowOf)).filter((row) => isWanted(row, flags));
  rows.sort((a, b) => (a.startedAt < b.startedAt ? 1 : -1));
  const shown = rows.slice(0, flags.limit ?? (process.stdout.isTTY && !flags.json ? 20 : undefined));
  if (flags.json) return printJson(shown);
  if (rows.length === 0) return printError('There are no such tasks. "codeflower task --help" says how to start one.');
  print(columns([['ID', 'PROJECT', 'STATE', 'STARTED', 'REQUEST'], ...shown.map(cellsOf)]));
  if (shown.length < rows.length) printError(`Of ${formatCount(rows.length, 'task')}. --limit shows more.`);
}

function rowOf({ task, status }: Found) {
  const { id, directory, state, outcome, summary, title = '', updatedAt, report, usage } = status;
  return {
    id,
    project: basename(task.project),
    projectDirectory: task.project,
    directory,
    state,
    outcome,
    summary,
    title,
    agent: status.agent,
    startedAt: status.startedAt ?? readSpec(task).createdAt,
    updatedAt,
    report: report ?? [task.report].find(existsSync),
    usage,
  };
}

function isWanted({ state, outcome, startedAt, directory }: Row, flags: ListFlags): boolean {
  const spec = (): TaskSpec => readSpec(taskFolder(directory));
  const words = [state, outcome, outcome && outcome !== 'done' && 'not_done'];
  return (
    (!flags.only || flags.only.some((word) => words.includes(word as Row['state']))) &&
    (!flags.agent || flags.agent.toLowerCase() === spec().agent.toLowerCase()) &&
    (!flags.since || Date.parse(startedAt) >= Date.now() - flags.since) &&
    (!flags.search || spec().prompt.toLowerCase().includes(flags.search.toLowerCase()))
  );
}

function cellsOf({ id, project, state, outcome, startedAt, title }: Row): string[] {
  return [id, project, outcome ?? state, `${formatDuration(Date.now() - Date.parse(startedAt))} ago`, title];
}
