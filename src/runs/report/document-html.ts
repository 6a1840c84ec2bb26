import { type Call, documentCall } from '../run-state.ts';
import template from './document.html.hbs';

/** Empty if the run has made no plan, design or other text. */
export function documentHtml(calls: Call[]): string {
  const call = documentCall(calls);
  return call ? template({ by: call.by, text: call.result?.text }) : '';
}
