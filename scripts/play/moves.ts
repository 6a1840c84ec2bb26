import * as z from 'zod/mini';
import { parseJson } from '../../src/text/json.ts';
import { UserError } from '../../src/text/user-error.ts';
import { reply, run, type Step, say } from '../../test/support/scripted-model.ts';
import { describe, type Request, type Requests } from './requests.ts';
import type { OfferedTool } from './transcript.ts';

export const movesHelp = `  [N] run COMMAND       call the agent's shell tool
  [N] say TEXT          answer in words, which ends the turn
  [N] call TOOL INPUT   call any tool that is offered, with a JSON object (JavaScript for Codex's exec)
  [N] tool TOOL         print a tool's description and the form of its input
  [N] show              print the whole request
  next                  print the requests that are new
N is a request's number, and is needed when several wait. A last word "-" stands for the lines that follow.`;

/** Does what one typed line asks. Returns the text to print, or nothing when the next request is what matters. */
export function makeMove(requests: Requests, line: string): string | undefined {
  const [, number, verb, rest = ''] = /^\s*(?:(\d+)\s+)?(\S+)\s*(.*)$/s.exec(line) ?? [];
  const request = (): Request => requests.find(number === undefined ? undefined : Number(number));
  if (verb === 'next') return undefined;
  if (verb === 'show') return describe(request());
  if (verb === 'tool') return toolNamed(request(), rest.trim()).definition;
  if (verb !== 'run' && verb !== 'say' && verb !== 'call') throw new UserError(`Type one of these:\n${movesHelp}`);
  if (!rest) throw new UserError(`"${verb}" needs more after it:\n${movesHelp}`);
  request().answer(verb === 'call' ? toolCall(request(), rest) : { run, say }[verb](rest));
  return undefined;
}

function toolCall(request: Request, text: string): Step {
  const [, word = '', typed = ''] = /^(\S+)\s*(.*)$/s.exec(text) ?? [];
  const { name, namespace, takesText } = toolNamed(request, word);
  const input = takesText ? typed : z.looseObject({}).safeParse(parseJson(typed)).data;
  if (!input) throw new UserError(`${name} takes a JSON object. "${request.number} tool ${name}" shows its form.`);
  return reply({ call: { name, namespace, input } });
}

function toolNamed({ number, tools }: Request, name: string): OfferedTool {
  const tool = tools.find((each) => each.name === name);
  if (tool) return tool;
  const names = tools.map((each) => each.name).join(', ');
  throw new UserError(`Request ${number} offers no tool "${name}". Name one of: ${names}.`);
}
