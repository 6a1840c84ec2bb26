import { writeFileSync } from 'node:fs';
import type { TeamChanges, TeamInstallOptions } from '../../teams/api.ts';
import { installSkill, installTeam, uninstallSkill, uninstallTeam } from '../../teams/install-team.ts';
import { leaderPrompt } from '../../teams/members.ts';
import { presetTeam, readTeam, type Team } from '../../teams/team-file.ts';
import { print, printError, printJson } from '../../terminal/output.ts';
import { columns } from '../../text/columns.ts';
import { codeOf, messageOf, UserError } from '../../text/user-error.ts';
import { formatCount, shellWord } from '../../text/wording.ts';
import { lineOf } from '../doctor/finding.ts';

type InstallFlags = TeamInstallOptions & { json?: boolean };

export function initCommand({ preset, out }: { preset: string; out: string }): void {
  const text = `${JSON.stringify(presetTeam(preset), null, 2)}\n`;
  try {
    writeFileSync(out, text, { flag: 'wx' });
  } catch (error) {
    const problem = codeOf(error) === 'EEXIST' ? 'exists already' : `cannot be written (${messageOf(error)})`;
    throw new UserError(`${out} ${problem}. Name another file with --out.`);
  }
  print(`Wrote ${out}. Edit it, then see what would run: codeflower team run ${shellWord(out)} --goal GOAL`);
}

export async function validateCommand(file: string, { json }: { json?: boolean }): Promise<void> {
  const team = await loadTeam(file);
  if (json) printJson(team);
  else print(`${file} is valid: the team ${team.name}, with ${formatCount(team.members.length, 'member')}.`);
}

export async function leaderPromptCommand(file: string, flags: { goal: string; stateDir?: string }): Promise<void> {
  print(leaderPrompt(await loadTeam(file), flags.goal, flags));
}

export async function installCommand(file: string, flags: InstallFlags): Promise<void> {
  show(installTeam(await loadTeam(file), flags), flags);
}

export function uninstallCommand(name: string, flags: InstallFlags): void {
  show(uninstallTeam(name, flags), flags);
}

export function skillCommand(verb: 'install' | 'uninstall', flags: InstallFlags): void {
  show((verb === 'install' ? installSkill : uninstallSkill)(flags), flags);
}

export async function doctorCommand(flags: InstallFlags & { stateDir?: string }): Promise<void> {
  const findings = await (await import('../../teams/doctor.ts')).examineTeams(flags);
  if (flags.json) printJson(findings);
  else print(findings.map(lineOf).join('\n'));
  if (findings.some(({ level }) => level === 'failed')) process.exitCode = 1;
}

export async function loadTeam(file: string): Promise<Team> {
  const { team, warnings } = await readTeam(file);
  for (const warning of warnings) printError(`${file}: ${warning}.`);
  return team;
}

function show({ changes, warnings }: TeamChanges, { json, dryRun }: InstallFlags): void {
  if (json) printJson({ changes, warnings });
  else if (changes.length > 0)
    print(
      columns(
        changes.map(({ action, file }) => [action, file]),
        Infinity,
      ),
    );
  for (const warning of warnings) printError(warning);
  if (dryRun) printError('This was a dry run. Nothing was changed.');
  if (changes.some(({ action }) => action === 'kept')) process.exitCode = 1;
}
