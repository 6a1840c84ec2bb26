import type { Milestone } from '../schema/history.ts';
import { outcomes } from '../schema/outcome.ts';
import { formatDuration } from '../text/wording.ts';

export interface Moment {
  iso: string;
  /** For a reader without scripts. With them, the page shows the reader's own time. */
  text: string;
}

export interface TimelineEntry {
  at: Moment;
  text: string;
  isFault: boolean;
}

const faults: Milestone['type'][] = ['claim_refused', 'restart', 'conversation_lost'];
const textLimit = 200;

export function momentOf(iso: string): Moment {
  return { iso, text: `${iso.slice(0, 10)} ${iso.slice(11, 16)} UTC` };
}

export function timelineEntry(event: Milestone): TimelineEntry {
  const text = describe(event);
  const isFault =
    faults.includes(event.type) ||
    (event.type === 'wait' && event.cause !== 'background') ||
    (event.type === 'check_ended' && !event.passed);
  return { at: momentOf(event.at), text: text.length > textLimit ? `${text.slice(0, textLimit)}…` : text, isFault };
}

function describe(event: Milestone): string {
  switch (event.type) {
    case 'attempt_started':
      return event.attempt === 1 ? 'Started' : `Continued${event.followUp ? ', with a follow-up' : ''}`;
    case 'round_started':
      return `Round ${event.round} of ${event.maxRounds}`;
    case 'claim':
      return `The agent said that the task was ${event.kind}`;
    case 'claim_refused':
      return `A claim was refused: ${event.problems[0]}`;
    case 'claim_voided':
      return 'The agent worked on, so its claim no longer counted';
    case 'check_ended':
      return `A check ${event.passed ? 'passed' : event.ending}: ${event.name}`;
    case 'wait': {
      const length = event.until ? ` ${formatDuration(Date.parse(event.until) - Date.parse(event.at))}` : '';
      const cause = { service: ' for the model’s service', usage_limit: ' for a usage limit', background: '' }[
        event.cause
      ];
      return `Waited${length}${cause}: ${event.detail}`;
    }
    case 'restart':
      return `The agent was restarted: ${event.reason}`;
    case 'compaction':
      return `The conversation was compacted: ${event.reason}`;
    case 'conversation_lost':
      return `A new conversation began, as ${event.reason}`;
    case 'guidance':
      return `Guidance ${event.status}: ${event.text}`;
    case 'pause':
      return event.isPaused ? 'Paused' : 'Resumed';
    case 'wrap_up':
      return `Told to wrap up: ${event.reason.replaceAll('_', ' ')}`;
    case 'finished':
      return outcomes[event.outcome].headline;
  }
}
