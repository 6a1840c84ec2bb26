import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentEvent } from '../agents/agent.ts';
import { within } from '../schema/awake-timer.ts';
import type { NewEvent, Tokens } from '../schema/events.ts';
import type { ServiceFault } from '../schema/service-fault.ts';
import { totalTokens } from '../schema/task-state.ts';
import { formatDuration, shorten } from '../schema/wording.ts';
import type { AgentHost } from './agent-host.ts';
import type { Attempt } from './attempt.ts';
import { costOf, isOverBudget, type Prices } from './budget.ts';
import { signOfFullDisk, stopIfFull } from './disk-space.ts';
import type { Mailbox } from './mailbox.ts';
import { admitsRequests } from './policy/policy.ts';
import { withoutSecrets } from './secrets.ts';
import type { ModelTraffic } from './tunnel-server.ts';

const textLimits = { said: 16_000, tool: 4_000, name: 200 };
const upkeepMs = 1_000;

/** Follows what the agent does, in its own events and at the gateway, and tells the policy what that means. */
export class Activity implements ModelTraffic {
  readonly #attempt: Attempt;
  readonly #mailbox: Mailbox;
  readonly #host: () => AgentHost;
  readonly #openTools = new Set<string>();
  #openRequests = 0;
  #quietMs = 0;
  #isProbing = false;
  /** An agent writes its records a moment after it speaks, so each event earns two upkeeps. */
  #upkeepsDue = 0;
  #nextUpkeepMs = upkeepMs;

  constructor(attempt: Attempt, mailbox: Mailbox, host: () => AgentHost) {
    this.#attempt = attempt;
    this.#mailbox = mailbox;
    this.#host = host;
  }

  onEvent = (event: AgentEvent): void => {
    const { record, tell } = this.#attempt;
    this.#quietMs = 0;
    if (event.type === 'cost') {
      if (!this.#prices()) this.#spend(event);
      return;
    }
    this.#upkeepsDue = 2;
    // Masked first, or a cut could leave half of one.
    record(shortened(withoutSecrets(event, this.#attempt.plan.settings)));
    if (event.type === 'tool_started') this.#openTools.add(event.id);
    if (event.type !== 'tool_ended') return;
    this.#openTools.delete(event.id);
    if (!event.failed) tell({ type: 'progress' });
    const channel = this.#host().sandbox?.channel;
    if (channel && signOfFullDisk.test(event.output)) stopIfFull(this.#attempt, channel).catch(() => undefined);
  };

  onTurnEnded(): void {
    this.#openTools.clear();
  }

  onOpen = (change: number): void => {
    this.#openRequests += change;
    this.#quietMs = 0;
  };

  admit = async (body: Buffer, signal: AbortSignal): Promise<void> => {
    const { plan, policy } = this.#attempt;
    // A quick reply could end the turn first, and the agent would begin another by itself.
    const held = this.#host().session?.untilHeld?.();
    if (held) await within(5_000, held).catch(() => undefined);
    if (plan.settings.maxCostUsd !== undefined) await this.updateCost();
    while (!admitsRequests(policy(), Date.now())) await sleep(100, undefined, { signal });
    this.#mailbox.noteRequest(body);
  };

  onTokens = (tokens: Tokens): void => {
    if (totalTokens(tokens) === 0) return;
    const prices = this.#prices();
    this.#spend({ type: 'tokens', ...tokens });
    if (prices) this.#spend({ type: 'cost', usd: costOf(tokens, prices) });
  };

  onReply = (fault: ServiceFault | undefined): void => this.#attempt.tell({ type: 'service_reply', fault });

  async updateCost(): Promise<void> {
    await within(500, this.#host().session?.updateCost() ?? Promise.resolve()).catch(() => undefined);
  }

  async save(): Promise<void> {
    await this.#host()
      .session?.save()
      .catch((error: unknown) => this.#attempt.log("the agent's state was not copied", { err: error }));
  }

  /** `awakeMs` is the time since the last tick, without sleep and pauses. */
  tick(awakeMs: number): void {
    const { policy, plan } = this.#attempt;
    const isWorking = policy().activity === 'turn' || policy().activity === 'compacting';
    this.#quietMs = isWorking && this.#openRequests === 0 ? this.#quietMs + awakeMs : 0;
    if (this.#quietMs >= plan.settings.stallTimeoutMs && !this.#isProbing) void this.#probe();
    this.#nextUpkeepMs -= awakeMs;
    if (this.#upkeepsDue > 0 && this.#nextUpkeepMs <= 0) void this.#upkeep();
  }

  /** A quiet command is work. So is any other tool, as long as the agent still answers. */
  async #probe(): Promise<void> {
    const { session, sandbox } = this.#host();
    const { stallTimeoutMs } = this.#attempt.plan.settings;
    const isUnwatched = !this.#attempt.plan.credential;
    if (!session || !sandbox) return;
    this.#isProbing = true;
    const answers = (): Promise<unknown> =>
      within(
        Math.min(stallTimeoutMs, 30_000),
        session.ping().then(() => true),
      );
    const isAtWork = async (): Promise<unknown> =>
      (this.#openTools.size > 0 || isUnwatched) &&
      ((await answers()) || (await within(30_000, sandbox.channel.commands()))?.count);
    const isHung =
      !(await isAtWork().catch(() => true)) && this.#quietMs >= stallTimeoutMs && !this.#attempt.policy().isPaused;
    this.#isProbing = false;
    this.#quietMs = 0;
    if (isHung)
      this.#attempt.tell({
        type: 'agent_lost',
        reason: `the agent hung: it did nothing for ${formatDuration(stallTimeoutMs)}`,
      });
  }

  /** Takes at most a tenth of the time, however large the agent's database grows. */
  async #upkeep(): Promise<void> {
    this.#upkeepsDue--;
    this.#nextUpkeepMs = Number.POSITIVE_INFINITY;
    const began = performance.now();
    await Promise.all([this.updateCost(), this.save()]);
    this.#nextUpkeepMs = Math.max(upkeepMs, Math.min(60_000, 10 * (performance.now() - began)));
  }

  #spend(event: NewEvent<'tokens' | 'cost'>): void {
    const { record, state, plan, tell } = this.#attempt;
    record(event);
    if (isOverBudget(state().usage, plan.settings)) tell({ type: 'wrap_up', reason: 'out_of_budget' });
  }

  #prices(): Prices | undefined {
    const { config, spec } = this.#attempt.plan;
    return config.agents?.[spec.agent]?.prices;
  }
}

function shortened(event: AgentEvent): AgentEvent {
  const name = (text: string): string => text.slice(0, textLimits.name);
  switch (event.type) {
    case 'said':
    case 'notice':
      return { ...event, text: shorten(event.text, textLimits.said) };
    case 'tool_started':
      return { ...event, id: name(event.id), tool: name(event.tool), text: shorten(event.text, textLimits.tool) };
    case 'tool_ended':
      return { ...event, id: name(event.id), output: shorten(event.output, textLimits.tool) };
    case 'plan':
      return { ...event, steps: event.steps.map((step) => ({ ...step, text: name(step.text) })) };
    case 'conversation':
      return { ...event, id: name(event.id) };
    default:
      return event;
  }
}
