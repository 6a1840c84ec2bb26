import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { removeScratch } from '../../sandbox/scratch.ts';
import { codeOf, messageOf, UserError } from '../../text/user-error.ts';

const underWay = new Map<string, Promise<void>>();

/** Makes `directory` unless it exists. It appears whole or not at all, whoever else tries and whoever is killed. */
export function makeWholeFolder(directory: string, fill: (draft: string) => Promise<void>): Promise<void> {
  const making = underWay.get(directory) ?? make(directory, fill).finally(() => underWay.delete(directory));
  underWay.set(directory, making);
  return making;
}

/** The name goes first, so that a removal that is cut short leaves no part of a folder under it. */
export async function removeWholeFolder(directory: string): Promise<void> {
  if (!existsSync(directory)) return;
  const draft = draftBeside(directory);
  renameSync(directory, draft);
  // In a process of its own, as tasks may be running in this one.
  await (await import('execa')).execa('rm', ['-rf', draft], { reject: false });
  await removeScratch(draft);
}

async function make(directory: string, fill: (draft: string) => Promise<void>): Promise<void> {
  if (existsSync(directory)) return;
  const parent = dirname(directory);
  mkdirSync(parent, { recursive: true });
  for (const name of readdirSync(parent).filter(isAbandoned)) await removeScratch(join(parent, name));
  const draft = draftBeside(directory);
  try {
    await fill(draft);
    renameSync(draft, directory);
  } catch (error) {
    await removeScratch(draft);
    if (existsSync(directory)) return;
    if (error instanceof UserError) throw error;
    throw new UserError(
      `The code cannot be checked out in ${parent}: ${messageOf(error)}\n` +
        'It needs room there, and a repository that has every file of the commit, which a partial clone may not.',
    );
  }
}

function draftBeside(directory: string): string {
  return mkdtempSync(join(dirname(directory), `draft-${process.pid}-`));
}

function isAbandoned(name: string): boolean {
  const pid = /^draft-(\d+)-/.exec(name)?.[1];
  try {
    if (pid) process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return codeOf(error) === 'ESRCH';
  }
}
