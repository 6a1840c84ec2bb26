import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { codeOf } from '../text/user-error.ts';

export interface FolderSurvey {
  /** On disk. */
  bytes: number;
  linkTargets: string[];
  hasRepository: boolean;
  /** False if a part could not be read. */
  isWhole: boolean;
}

/** It reads only names and sizes, and follows no link. Paths are bytes, as a name need not be UTF-8. */
export function surveyFolder(top: string): FolderSurvey {
  const survey: FolderSurvey = { bytes: 0, linkTargets: [], hasRepository: false, isWhole: true };
  const pending = [Buffer.from(top)];
  for (let path = pending.pop(); path; path = pending.pop()) {
    try {
      const stats = lstatSync(path);
      survey.bytes += stats.blocks * 512;
      if (stats.isSymbolicLink()) survey.linkTargets.push(readlinkSync(path));
      for (const name of stats.isDirectory() ? readdirSync(path, 'buffer') : []) {
        survey.hasRepository ||= name.toString().endsWith('.git');
        pending.push(Buffer.concat([path, Buffer.from('/'), name]));
      }
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') survey.isWhole = false;
    }
  }
  return survey;
}
