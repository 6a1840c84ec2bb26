/** One line of git's config, with the file that has it. */
export interface Setting {
  file: string;
  key: string;
  value: string;
}

/** Reads `git config --list --show-origin -z`. A key with no value is true. */
export function parseSettings(listing: string): Setting[] {
  return [...listing.matchAll(/([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g)].map(
    ([, origin = '', key = '', value = 'true']) => ({ file: origin.replace(/^file:/, ''), key, value }),
  );
}

export function settingOf(settings: Setting[], key: string): string | undefined {
  return settings.findLast((setting) => setting.key === key)?.value;
}

/** The text of a config file. Each key is SECTION.NAME. */
export function formatSettings(values: Record<string, string>): string {
  return Object.entries(values)
    .map(([key, value]) => {
      const quoted = value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n');
      return `[${key.replace('.', ']\n\t')} = "${quoted}"\n`;
    })
    .join('');
}
