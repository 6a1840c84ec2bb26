import {
  type AndOr,
  forEachChild,
  type ParsedScript,
  type PipelineNode,
  parse,
  type Statement,
  type SyntaxNode,
} from 'unbash';
import { UserError } from '../schema/user-error.ts';
import { shellWord, shorten } from '../schema/wording.ts';

/*
 * `set -e` misses a failure before a pipe, in `$(…)`, after `!` and before `&&`. dash has no pipefail, and where there is
 * one it lets `! yes | grep -q y` pass. So the text gets calls of the functions below. A command whose failure the shell
 * would drop notes it in a numbered file, and the command around it then ends with that status. No line is added.
 */

interface Context {
  /** In the condition of an `if` or a loop, where failing is an answer. */
  isCondition?: boolean;
  /** Under `!` or in `$(…)`, where a search that finds nothing has done its work. */
  mayFindNothing?: boolean;
  /** The note for each statement's failure, where `set -e` does not hold. */
  statementNote?: Note | undefined;
}

type Substitution = Extract<SyntaxNode, { script: unknown }>;

interface Note {
  id: number;
  isUsed: boolean;
}

/** Their status 1 is an answer: nothing was found, or the files differ. */
const searches = /^(\S*\/)?([efpz]?grep|rg|diff|cmp|git grep)( |$)/;
const jumps = /^(exit|return|break|continue)( |$)/;

/** The functions that strict text calls, on one line. The names of its files begin with `notes`. */
export function strictPrelude(notes: string): string {
  const file = `${shellWord(notes)}."$2"`;
  const advice = 'a command before a pipe, in $(...) or in a group exited with status';
  return [
    // 141 is SIGPIPE: the reader had all that it wanted.
    `_cf_note() { case $1 in 0|141|"$3") ;; *) echo "$1" >|${file};; esac; return "$1"; }`,
    // What the reader left is read for a while, so that the writer ends by itself and its true status is known.
    '_cf_drain() { timeout 10 head -c 67108864 >/dev/null 2>&1 || :; }',
    '_cf_watch() { set -- $? "$@"; trap "_cf_note \\$? $2 $3 || :; $4" EXIT; return "$1"; }',
    '_cf_read() { set -- $?; trap _cf_drain EXIT; return "$1"; }',
    // It takes a status, its note, and perhaps an outer note to which it passes a failure on.
    `_cf_settle() { [ -s ${file} ] || return "$1"; local noted; read -r noted <${file}; : >|${file}`,
    '[ $# = 2 ] || _cf_note "$noted" "$3" 0 || :; [ "$1" = 0 ] || return "$1"',
    `echo 'codeflower: ${advice}' "$noted." 'If it may, put "|| true" after it.' >&2; return "$noted"; }`,
    'set -e;',
  ].join('; ');
}

/** Shell text in which no failure is hidden by what follows it. It runs after `strictPrelude`. */
export function strictShell(text: string): string {
  const insertions: { at: number; text: string }[] = [];
  let noteCount = 0;
  let isInEval = false;
  const newNote = (): Note => ({ id: ++noteCount, isUsed: false });
  const insert = (at: number, addition = ''): { text: string } => {
    const insertion = { at, text: addition };
    insertions.push(insertion);
    return insertion;
  };
  const use = (note: Note, isForgiving: boolean | undefined): string => {
    note.isUsed = true;
    return `${note.id} ${isForgiving ? 1 : 0}`;
  };

  function visitStatement({ command, background }: Statement, context: Context): void {
    if (background) return;
    const isGuard = command.type === 'AndOr' && jumpIn(command) === command.commands.length - 1;
    const note = isGuard ? undefined : context.statementNote;
    // `set -e` passes over a list that ends early, and heeds a function that returns the same status.
    const isList = command.type === 'AndOr' && command.operators.at(-1) === '&&' && !isGuard && !context.isCondition;
    if (note || isList) insert(command.pos, '{ ');
    if (command.type === 'AndOr') visitList(command, context);
    else visitPipeline(command, context);
    if (note) insert(command.end, `; _cf_note $? ${use(note, context.mayFindNothing && endsInSearch(command))}; }`);
    else if (isList) insert(command.end, '; _cf_settle $? 0; }');
  }

  function visitList(list: AndOr, context: Context): void {
    const jump = jumpIn(list);
    for (const [index, member] of list.commands.entries()) {
      if (index < jump) visitPipeline(member, { isCondition: true });
      else visitPipeline(member, context, index < list.operators.length);
    }
  }

  function visitPipeline(node: PipelineNode, context: Context, isBeforeOperator = false): void {
    const members = node.type === 'Pipeline' ? node.commands : [node];
    const negations = node.type === 'Pipeline' ? node.prefixes.filter(({ type }) => type === 'Negation') : [];
    const isAssertion = negations.length > 0 && !context.isCondition;
    const note = newNote();
    note.isUsed = isAssertion;
    // In a condition, `!` turns round the status of the whole pipeline. Elsewhere it must not make a failure pass.
    const opening = insert(context.isCondition ? (members[0]?.pos ?? node.pos) : node.pos);
    const isWatched = members.length > 1 && !(context.isCondition && endsInSearch(node));
    const mayFindNothing = isAssertion || context.mayFindNothing || context.isCondition;
    const inside: Context = { ...context };
    if (isAssertion) Object.assign(inside, { isCondition: true, statementNote: undefined });
    else if (isBeforeOperator && !context.isCondition) inside.statementNote = note;
    for (const [index, member] of members.entries()) {
      if (isWatched) {
        const watch = `_cf_watch ${use(note, mayFindNothing && endsInSearch(member))} ${index > 0 ? '_cf_drain' : ':'}`;
        insert(member.pos, `( ${index < members.length - 1 ? watch : '_cf_read'} && :; `);
      }
      visit(member, member.type === 'Function' ? {} : inside, context.isCondition ? undefined : note);
      if (isWatched) insert(member.end, ' )');
    }
    if (!note.isUsed) return;
    opening.text = '{ ';
    // A search's status 1 may be forgiven further out, and a failure before it must not be forgiven with it.
    const outer = context.mayFindNothing && !isBeforeOperator ? context.statementNote : undefined;
    insert(node.end, `; _cf_settle $? ${note.id}${outer ? ` ${use(outer, false)}` : ''}; }`);
  }

  function visitSubstitution({ pos, end, script, text: whole }: Substitution, note: Note): void {
    const [first, second] = script?.commands.map(({ command }) => command) ?? [];
    const isSimple = first?.type === 'Command' && !second;
    // `$(<file)` must stay as it is to mean what it does.
    if (!script || !first || (isSimple && !first.name)) return;
    const start = pos + (whole.startsWith('`') ? 1 : 2);
    const hasSearch = contains(script, (node) => node.type === 'Command' && endsInSearch(node));
    insert(start, `_cf_watch ${use(note, hasSearch)} : && :; ${isSimple ? '' : 'set +e; '}`);
    // Inside backticks with escapes, positions are not those of the text.
    if (script.source !== undefined) return;
    // Inside `$(…)`, bash 5.2 loses the semicolon that follows a here-document. It keeps it in an eval.
    const needsEval = !isSimple && !isInEval && contains(script, ({ type }) => type === 'HereDoc');
    if (needsEval) {
      isInEval = true;
      insert(start, "eval '");
      for (const { index } of whole.matchAll(/'/g)) insert(pos + index + 1, "\\''");
    }
    visit(script, { mayFindNothing: true, statementNote: isSimple ? undefined : note }, note);
    if (!needsEval) return;
    insert(end - 1, "'");
    isInEval = false;
  }

  /** `note` takes the failures of the substitutions in a command's own words. */
  function visit(node: SyntaxNode, context: Context, note: Note | undefined): void {
    if (node.type === 'Script') refuseErrors(node, text);
    if (node.type === 'Statement') visitStatement(node, context);
    else if ('script' in node) {
      if (note) visitSubstitution(node, note);
    } else {
      const clause = 'clause' in node ? node.clause : undefined;
      forEachChild(node, (child) => visit(child, child === clause ? { isCondition: true } : context, note));
    }
  }

  visit(parse(text), {}, undefined);
  insertions.sort((a, b) => a.at - b.at);
  const pieces = insertions.map(
    ({ at, text: addition }, index) => text.slice(insertions[index - 1]?.at ?? 0, at) + addition,
  );
  // A function that is handed to another bash calls ours there.
  const exports = /\bexport -f /.test(text) ? 'export -f _cf_note _cf_drain _cf_watch _cf_read _cf_settle; ' : '';
  return exports + pieces.join('') + text.slice(insertions.at(-1)?.at ?? 0);
}

function refuseErrors({ errors }: ParsedScript, text: string): void {
  const [error] = errors ?? [];
  if (!error) return;
  const line = text.slice(0, error.pos).split('\n').length;
  throw new UserError(
    `This is no valid shell text (line ${line}: ${error.message}): ${shorten(text, 200)}\n` +
      'Mend it. A script in another language needs a #! line.',
  );
}

/** Where a list such as `grep -q bad log && exit 1` jumps, or -1. What comes before that is a condition. */
function jumpIn({ commands, operators }: AndOr): number {
  return commands.findIndex((member, index) => operators[index - 1] === '&&' && jumps.test(lastCommandOf(member)));
}

function endsInSearch(node: SyntaxNode): boolean {
  return searches.test(lastCommandOf(node));
}

function contains(node: SyntaxNode, isWanted: (node: SyntaxNode) => boolean): boolean {
  let isFound = isWanted(node);
  forEachChild(node, (child) => {
    isFound ||= contains(child, isWanted);
  });
  return isFound;
}

/** Its name and first argument. */
function lastCommandOf(node: SyntaxNode | undefined): string {
  switch (node?.type) {
    case 'Command':
      return [node.name, node.args[0]].flatMap((word) => word?.text ?? []).join(' ');
    case 'Pipeline':
    case 'AndOr':
      return lastCommandOf(node.commands.at(-1));
    case 'BraceGroup':
      return lastCommandOf(node.body.commands.at(-1)?.command);
    default:
      return '';
  }
}
