/**
 * Whether `path` is `folder` or lies below it. Both are absolute and normal.
 * It goes by spelling, so a guard of the host's files uses place.ts.
 */
export function isInside(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
