import type { CodeTask, OpenCode, SandboxParts } from '../../git/code-task.ts';
import type { Findings } from '../../git/disarm.ts';
import { guardsOf } from '../../sandbox/guards/guards.ts';
import { isEmptyFolder } from '../../sandbox/guards/mounts.ts';
import { softwareFolder, type TaskPlan } from '../plan/plan.ts';

/** The repositories that an attempt can write: its clone or --code folders, and those in its output folders. */
export class Repositories {
  readonly #plan: TaskPlan;
  readonly #owner: CodeTask;
  #code: Promise<OpenCode> | undefined;
  #inOutputs: Promise<Findings> | undefined;

  constructor(plan: TaskPlan, record: CodeTask['record']) {
    const { task, spec, settings, isNew } = plan;
    this.#plan = plan;
    this.#owner = { task, spec, settings, isNew, record, softwareFolder: (image) => softwareFolder(plan, image) };
  }

  /** Makes the code safe for a sandbox, at the first call. Undefined for a task that has none. */
  openCode(): Promise<OpenCode> | undefined {
    if (!this.#openClone() && this.#plan.spec.folders.some(({ role }) => role === 'code'))
      this.#code ??= import('../../git/in-place/open-code.ts').then(({ openCode }) =>
        openCode(this.#owner, guardsOf(this.#plan).hidden),
      );
    return this.#code;
  }

  /** If the attempt before ended in order, the repositories that are in the output folders now are the user's. */
  async noteOutputs(): Promise<void> {
    const { spec, stateBefore } = this.#plan;
    if (stateBefore.finished)
      this.#inOutputs ??= import('../../git/in-place/watch.ts').then((watch) => watch.usersRepositories(spec));
    await this.#inOutputs;
  }

  /** For when the sandboxes are gone. Returns what keeps the task from being done. */
  async close(parts: SandboxParts | undefined): Promise<string[]> {
    const code = await this.#openClone()?.catch(() => undefined);
    return [...((await code?.close(parts)) ?? []), ...(await this.#disarmOutputs())];
  }

  /** In place of `close`, for an attempt that was refused. */
  async abandon(): Promise<void> {
    await (await this.#openClone()?.catch(() => undefined))?.abandon();
  }

  /** Returns whatever code is open. A clone is opened even if no sandbox began, as it may have unsaved work. */
  #openClone(): Promise<OpenCode> | undefined {
    const { clone, folders } = this.#plan.spec;
    if (clone && folders.some(({ source }) => source === clone.directory))
      this.#code ??= import('../../git/clone/open-clone.ts').then(({ openClone }) => openClone(this.#owner, clone));
    return this.#code;
  }

  async #disarmOutputs(): Promise<string[]> {
    const { spec, stateBefore } = this.#plan;
    // Nothing ran, so what is there is the user's.
    if (stateBefore.finished && !this.#inOutputs) return [];
    if (spec.folders.every(({ source, wasEmpty }) => !wasEmpty || isEmptyFolder(source))) return [];
    return (await import('../../git/in-place/watch.ts')).disarmOutputs(this.#owner, await this.#inOutputs);
  }
}
