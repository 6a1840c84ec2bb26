import { mkdirSync } from 'node:fs';
import { taskFolder } from '../../src/store/task-folder.ts';
import { filesOf, newRepository, terminalOf } from '../support/repository.ts';
import { run } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

/** Makes a file of each awkward kind, with `tag` in its name or content. */
export function oddFiles(tag: string): string {
  return `printf '\\0\\377${tag}' >binary-${tag}; ln -s nowhere link-${tag}; echo x >tool-${tag}; chmod +x tool-${tag}
    for name in "$(printf 'two\\nlines')" "$(printf 'latin\\351')" -dash ':(glob)*'; do echo ${tag} >"./$name-${tag}"; done`;
}

/** A user whose folder `repo` is a repository, in which `setUp` has run. */
export async function cloner(setUp = '') {
  const user = await newUser();
  const terminal = terminalOf(user);
  terminal(`${newRepository('repo')}\n${setUp}`);
  const repository = user.path('repo');
  const owner = taskFolder(user.path('state/tasks/abc123'));
  mkdirSync(owner.directory, { recursive: true });
  return {
    ...user,
    repository,
    owner,
    shell: (script: string): string => terminal(`cd repo\n${script}`),
    /** Files, HEAD, index and all else, but for objects and our own references. */
    everything: () => filesOf(repository, /^\.git\/(objects|(logs\/)?refs\/(heads\/)?codeflower)/),
    /** Runs a task whose agent runs `script`. `seen` is what that printed. */
    async work(script: string, ...words: string[]) {
      user.model.steps.push(run(`( ${script}\n) >/data/output/out/seen 2>&1`), ...finish());
      const ended = await user.task('--clone', '-c', 'repo', '-o', 'out', ...words, 'Work.');
      return { ...ended, id: ended.result?.id, seen: () => user.read('out/seen').trim() };
    },
  };
}
