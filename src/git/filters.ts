import { joinList, type RawPath, splitList } from './raw-path.ts';
import { type GitPlace, gitBytes } from './run-git.ts';
import { type Setting, settingOf } from './settings.ts';

/** Files whose filter only takes away, as nbstripout does. git calls them unchanged, yet could not bring them back. */
export async function strippedFiles(place: GitPlace, settings: Setting[]): Promise<RawPath[]> {
  const patterns = settings
    .flatMap(({ key }) => /^filter\.([\w-]+)\.clean$/.exec(key)?.[1] ?? [])
    .filter((name) => /^(cat)?$/.test(settingOf(settings, `filter.${name}.smudge`) ?? ''))
    .map((name) => `:(attr:filter=${name})`);
  return patterns.length > 0 ? splitList(await gitBytes(place, ['ls-files', '-z', '--', ...patterns])) : [];
}

/** The names of the filters that .gitattributes gives to any of `paths`. */
export async function filtersOf(place: GitPlace, paths: RawPath[]): Promise<string[]> {
  const fields = splitList(await gitBytes(place, ['check-attr', '-z', '--stdin', 'filter'], joinList(paths)));
  const values = fields.filter((value, index) => index % 3 === 2 && /^(?!(unspecified|unset|set)$)[\w-]+$/.test(value));
  return [...new Set(values)];
}
