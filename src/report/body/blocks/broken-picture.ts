const endMarks: Record<string, Buffer> = { png: Buffer.from('IEND'), jpeg: Buffer.from([0xff, 0xd9]) };
const skipped = /<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!DOCTYPE[^[>]*(?:\[.*?\]\s*)?>/;
const tag = /<(\/?)([A-Za-z_][\w:.-]*)((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*)\s*(\/?)>/;
const bareAmpersand = /&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)/;

/** As a program leaves it that was stopped, or that never closed its graphics device. */
export function isCutShort(type: string, content: Buffer): boolean {
  const mark = endMarks[type];
  return mark !== undefined && content.lastIndexOf(mark) < 0;
}

/** A browser shows nothing of an SVG that is not well-formed XML. These are the ways in which scripts break one. */
export function svgMistake(svg: string): string | undefined {
  // Illustrator declares entities of its own.
  const ampersand = svg.includes('<!ENTITY') ? /&(?![#\w.-]+;)/ : bareAmpersand;
  const pieces = new RegExp(`${skipped.source}|${tag.source}|(<|${ampersand.source})`, 'gs');
  const open: string[] = [];
  for (const { 1: closes, 2: name, 3: attributes = '', 4: isEmpty, 5: stray, index } of svg.matchAll(pieces)) {
    if (stray || ampersand.test(attributes) || (closes && open.pop() !== name))
      return `it is not XML at ${JSON.stringify(svg.slice(index, index + 40))}. Close each tag, and write &lt; and &amp; in text`;
    if (name && !closes && !isEmpty) open.push(name);
  }
  return open.length > 0 ? `it ends before </${open.at(-1)}>. Save it again` : undefined;
}
