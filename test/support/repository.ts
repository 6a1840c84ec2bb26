import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';

/** Runs shell commands as the user would in a terminal, with the git name "Test User". */
export function terminalOf(user, prefix: string[] = []) {
  const config =
    '[user]\nname = Test User\nemail = user@example.org\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n';
  chmodSync(user.write('.gitconfig', config), 0o644);
  return (script: string): string => {
    const [program, ...words] = [...prefix, 'sh', '-ec', script];
    const env = { PATH: process.env.PATH, HOME: user.home };
    return execFileSync(program, words, { cwd: user.home, env, encoding: 'utf8', stdio: 'pipe' }).trim();
  };
}

/** Makes a repository with one commit, and goes into it. */
export function newRepository(name: string): string {
  return `git init -q ${name}; cd ${name}; echo one >file; git add .; git commit -qm first`;
}

/** Makes the git of the current folder touch `mark` at its next status. */
export function arm(mark: string): string {
  return `git config core.fsmonitor 'touch ${mark}; false'`;
}

/** Each file's mode and content, leaving out the paths that match `skipped`. */
export function filesOf(folder: string, skipped = /(^|\/)\.git(\/|$)/): Record<string, string> {
  const files = {};
  const visit = (name: string): void => {
    const path = Buffer.from(join(folder, name), 'latin1');
    const stats = lstatSync(path);
    if (skipped.test(name)) return;
    if (stats.isDirectory()) for (const entry of readdirSync(path, 'latin1')) visit(join(name, entry));
    else if (stats.isSymbolicLink()) files[name] = `-> ${readlinkSync(path)}`;
    else files[name] = `${stats.mode & 0o100} ${createHash('sha1').update(readFileSync(path)).digest('hex')}`;
  };
  visit('');
  return files;
}
