const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

export function escaped(text: string): string {
  return text.replace(/[&<>"]/g, (character) => entities[character] ?? '');
}

/** Data for the page's script. Without a "<", nothing in it can end the element. */
export function dataElement(data: unknown): string {
  return `<script type="application/json">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>`;
}

export function dataAddress(type: string, content: Buffer): string {
  return `data:${type};base64,${content.toString('base64')}`;
}
