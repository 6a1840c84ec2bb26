import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../text/user-error.ts';

/**
 * The skills in a folder, as relative paths: itself if it holds a SKILL.md, else each folder in it that does.
 * With a `label`, finding none is an error.
 */
export function findSkills(folder: string, label?: string): string[] {
  const isFolder = statSync(folder, { throwIfNoEntry: false })?.isDirectory();
  const isSkill = (name: string): boolean => existsSync(join(folder, name, 'SKILL.md'));
  const skills = isSkill('.') ? ['.'] : (isFolder ? readdirSync(folder) : []).filter(isSkill);
  if (label && skills.length === 0) {
    throw new UserError(
      `${label} ${folder} holds no skill. Name a folder with a SKILL.md, or with folders that have one.`,
    );
  }
  return skills;
}
