import type { Repository } from '../git/repository.ts';
import { git } from '../git/run-git.ts';
import { UserError } from '../text/user-error.ts';

/** The branch that origin calls its default, then a usual name that exists, then the one that is checked out. */
export async function detectBaseBranch(repository: Repository): Promise<string> {
  const target = (name: string): Promise<string> => git(repository, ['symbolic-ref', '--quiet', name]).catch(() => '');
  const [ofOrigin, current] = await Promise.all([target('refs/remotes/origin/HEAD'), target('HEAD')]);
  const usual = ['refs/remotes/origin', 'refs/heads'].flatMap((place) =>
    ['main', 'master', 'trunk', 'develop'].map((name) => `${place}/${name}`),
  );
  const found = [ofOrigin, ...usual, current].find((name) => repository.references.has(name));
  if (!found) throw new UserError(`${repository.workTree} shows no base branch. Name one.`);
  return found.replace(/^refs\/(heads|remotes\/origin)\//, '');
}

/** The branch's own commit, or origin's where it has none. Any other revision stays as it is. */
export function localFirst({ references }: Repository, branch: string): string {
  return references.get(`refs/heads/${branch}`) ?? references.get(`refs/remotes/origin/${branch}`) ?? branch;
}
