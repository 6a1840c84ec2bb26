import type { Engine, Image, Mount } from '../sandbox/engine.ts';
import type { Guards } from '../sandbox/guards/mounts.ts';
import type { NewEvent } from '../schema/events.ts';
import type { Settings, TaskSpec } from '../schema/spec.ts';
import type { TaskFolder } from '../store/task-folder.ts';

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
