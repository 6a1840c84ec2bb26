import { all } from '../../report/browser/elements.ts';
import { currentRoute, pathOf } from './route.ts';

type Field = HTMLInputElement | HTMLTextAreaElement;

/** Text that was typed and not sent, so that it is there again when its field is. */
const drafts = new Map<string, string>();

export function noteDraft(field: Field): void {
  if (isTyped(field) && field instanceof HTMLTextAreaElement) drafts.set(keyOf(field), field.value);
  else drafts.delete(keyOf(field));
  markEdits();
}

export function restoreDrafts(): void {
  for (const field of all('textarea').filter(isField)) {
    const draft = drafts.get(keyOf(field));
    if (draft !== undefined && field.value !== draft) field.value = draft;
  }
  markEdits();
}

export function isField(node: unknown): node is Field {
  return node instanceof HTMLTextAreaElement || (node instanceof HTMLInputElement && node.type !== 'hidden');
}

export function isTyped(field: Field): boolean {
  return field.value !== field.defaultValue;
}

/** What starts is the saved revision, so nothing may start over an edit that is not saved. */
function markEdits(): void {
  document.body.classList.toggle('has-edits', all('#source').filter(isField).some(isTyped));
}

function keyOf(field: Field): string {
  return `${pathOf(currentRoute())} ${field.id}`;
}
