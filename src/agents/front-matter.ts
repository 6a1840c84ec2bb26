import { stringify } from 'yaml';

/** Markdown with YAML on top. Claude Code ends the YAML at any three hyphens, so those in a value are escaped. */
export function withFrontMatter(fields: object, body: string): string {
  const yaml = stringify(fields, { defaultStringType: 'QUOTE_DOUBLE', defaultKeyType: 'PLAIN', lineWidth: 0 });
  return `---\n${yaml.replace(/-(?=--)/g, '\\x2d')}---\n${body}`;
}
