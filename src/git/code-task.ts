import { join } from 'node:path';
import { isInside } from '../paths/is-inside.ts';
import type { Engine, Image, Mount } from '../sandbox/engine.ts';
import type { Guards } from '../sandbox/guards/mounts.ts';
import type { NewEvent } from '../schema/events.ts';
import type { Settings, TaskSpec } from '../schema/spec.ts';
import type { TaskFolder } from '../store/task-folder.ts';
import { messageOf } from '../text/user-error.ts';
import { formatCount, nameSome } from '../text/wording.ts';
import type { Disarming } from './disarm.ts';
import { type RawPath, textOf } from './raw-path.ts';
import type { Repository } from './repository.ts';
import type { FileChange, RestorePoint } from './restore-point.ts';
import type { Branch } from './take-commits.ts';
import { trustedPaths } from './trusted-paths.ts';

/** What the git work needs to know of the task that it serves. */
export interface CodeTask {
  task: TaskFolder;
  spec: TaskSpec;
  settings: Pick<Settings, 'engineArguments' | 'hasHostNetwork'>;
  isNew: boolean;
  /** Where the agent installs software for this image. It may have put its git there. */
  softwareFolder(image: Image): string;
  record(event: NewEvent): void;
}

/** What the agent's sandbox was made from. Its commits are read in another of the same kind. */
export interface SandboxParts {
  engine: Engine;
  image: Image;
  kit: Mount[];
}

/** The --code folders or the clone of an attempt, made safe for its sandboxes. */
export interface OpenCode {
  mounts: Mount[];
  guards: Guards;
  /** Settles when the restore point is made. The sandbox may start before that, but nothing may run in it. */
  kept: Promise<void>;
  /** For when the sandboxes are gone. Returns what keeps the task from being done. */
  close(parts: SandboxParts | undefined): Promise<string[]>;
  /** In place of `close`, for an attempt that was refused. */
  abandon(): Promise<void>;
}

const fileLimit = 200;

/** What the user would not expect of a repository in the sandbox. */
export function noteRepository({ record }: CodeTask, repository: Repository, trusted: string[]): void {
  const { workTree, commonDirectory, isConfirmed, objectDirectories } = repository;
  const readOnly = trusted.filter((path) => isInside(path, workTree) && !isInside(path, commonDirectory));
  const borrowed = objectDirectories.filter((path) => !isInside(path, commonDirectory));
  const texts = [
    readOnly.length > 0 && `Read-only, as your git trusts them: ${nameSome(readOnly)}`,
    isConfirmed &&
      borrowed.length > 0 &&
      `${workTree} borrows history, which the agent can read, from ${nameSome(borrowed)}`,
    !isConfirmed &&
      `The agent cannot use git in ${workTree}, as the repository that its .git names does not name it back. ` +
        'Run "git worktree repair" there, or set core.worktree.',
  ];
  for (const text of texts) if (text) record({ type: 'notice', text });
}

/** Returns the problem, if any repository may be armed still. */
export function noteDisarming({ record }: CodeTask, { disarmed, failed }: Disarming): string[] {
  if (disarmed.length > 0) {
    const text = `New repositories were disarmed, as your git would obey their settings: ${nameSome(disarmed.map(textOf), 50)}`;
    record({ type: 'notice', text: `${text}\nTheir .git and HEAD now end in .disarmed.` });
  }
  if (failed.length === 0) return [];
  return [
    `These may hold a repository of the agent's. Run no git in them, and remove them: ${nameSome(failed.map(textOf))}`,
  ];
}

export function noteOmitted({ record }: CodeTask, { camera }: RestorePoint, omitted: RawPath[], from: string): void {
  if (omitted.length === 0) return;
  const names = nameSome(omitted.map((path) => join(camera.workTree, textOf(path))));
  const text = `The ${from} lacks ${formatCount(omitted.length, 'file')}, too large, too many or unreadable: ${names}`;
  record({ type: 'notice', text });
}

export function noteBranch({ record }: CodeTask, workTree: string, { name, commits }: Branch): void {
  const text = `${workTree} has ${formatCount(commits, 'commit')} of the agent's on the branch ${name}.`;
  record({ type: 'notice', text });
}

/** As a journal holds them. */
export function listedFiles(changes: FileChange[]): { files: FileChange[]; filesChanged: number } {
  const files = changes.slice(0, fileLimit).map(({ path, added, removed }) => ({ path, added, removed }));
  return { files, filesChanged: changes.length };
}

export function notBroughtBack(what: string, keptIn: string, error: unknown): string {
  return (
    `The ${what} could not be brought back: ${messageOf(error)}\n` +
    `They are kept in ${keptIn}, and --continue tries again. Do not run git there yourself.`
  );
}

/** No mount can keep a hook from running the project's tests. */
export function noteHooks({ record }: CodeTask, repository: Repository): void {
  const { programs } = trustedPaths(repository);
  if (programs.length === 0) return;
  const text = `Your git starts programs in ${repository.workTree} (${nameSome(programs)}), which may run changed files.`;
  record({ type: 'notice', text: `${text} Read the changes before you commit or check out.` });
}
