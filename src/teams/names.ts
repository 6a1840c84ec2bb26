import { UserError } from '../text/user-error.ts';

/** Names become files and folders, so none may contain a dot or a slash. */
export const namePatterns = { team: /^[a-z][a-z0-9-]{0,40}$/, member: /^[a-z][a-z0-9-]{0,30}$/ };

export function nameRule(kind: keyof typeof namePatterns): string {
  return `lower-case letters, digits and hyphens, a letter first, at most ${kind === 'team' ? 41 : 31} in all`;
}

export function checkName(kind: keyof typeof namePatterns, name: string): string {
  if (typeof name === 'string' && namePatterns[kind].test(name)) return name;
  throw new UserError(`${JSON.stringify(name)} is not the name of a ${kind}. Use ${nameRule(kind)}.`);
}

export function subagentName(team: string, member: string): string {
  return `${team}-${member}`;
}
