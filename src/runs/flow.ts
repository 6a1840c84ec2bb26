import type { Outcome } from '../schema/outcome.ts';
import { digestOf } from '../text/digest.ts';
import { isJudge, judgesOf, type Step } from './plan/steps.ts';
import { type Call, type CallResult, questionIn } from './run-state.ts';

/** One call that a plan wants made. */
export interface Assignment extends Pick<Call, 'key' | 'kind' | 'by'> {
  step: Step;
  commit: string;
  /** The text that it is about, if that is not the code. */
  document: string | undefined;
  /** That commit, or that text's digest. */
  subject: string;
  /** The results that it is told of. */
  inputs: Product[];
  /** The call that asked the user, and their reply. For `ask`, the question. */
  reply?: { to: string; text: string };
  question?: string | undefined;
}

export interface Product extends CallResult, Pick<Call, 'key' | 'kind' | 'by'> {}

/** Returns an earlier attempt's result, if there is one. Rejects when the run cannot go on. */
export type MakeCall = (assignment: Assignment) => Promise<CallResult>;

export interface Judgement {
  step: Step;
  /** `stale`: it judged an earlier commit or text, so it does not count. `waived`: the plan asked for no second review. */
  status: 'passed' | 'failed' | 'stale' | 'waived' | 'missing';
  products: Product[];
}

export interface Conclusion {
  outcome: Extract<Outcome, 'done' | 'check_failed' | 'changes_requested' | 'no_agreement'>;
  judgements: Judgement[];
}

const failures = { check: 'check_failed', review: 'changes_requested', agree: 'no_agreement' } as const;

/** What a plan means. The calls follow from the plan and from earlier results alone, so a restart comes to the same ones. */
export async function followPlan(steps: Step[], commit: string, make: MakeCall): Promise<Conclusion> {
  const flow = new Flow(steps, commit, make);
  await flow.run(steps);
  return flow.conclude();
}

class Flow {
  readonly #steps: Step[];
  readonly #make: MakeCall;
  readonly #documents = new Map<string, string>();
  /** The latest of each step. */
  readonly #products = new Map<string, Product[]>();
  readonly #judged = new Map<string, { subject: string; passed: boolean; isWaived?: boolean }>();
  readonly #counts = new Map<string, number>();
  #commit: string;
  /** The user has to decide, so no later step begins. */
  #isHalted = false;

  constructor(steps: Step[], commit: string, make: MakeCall) {
    this.#steps = steps;
    this.#commit = commit;
    this.#make = make;
  }

  /** `news` is for judges that look a second time. */
  async run(steps: Step[], news: Product[] = []): Promise<void> {
    const ends = new Map<string, Promise<void>>();
    for (const step of steps) {
      const earlier = Promise.all(step.after.map((id) => ends.get(id)));
      ends.set(
        step.id,
        earlier.then(() => this.#perform(step, news)),
      );
    }
    await allEnded([...ends.values()]);
  }

  conclude(): Conclusion {
    const subjects = [...new Set(this.#steps.map(({ document }) => document))];
    const counted = subjects.flatMap((document) => judgesOf(this.#steps, document));
    const judgements = this.#steps.filter((step) => counted.includes(step)).map((step) => this.#judgementOf(step));
    const worst = judgements.find(({ status }) => status === 'failed') ?? judgements.find((each) => !isSatisfied(each));
    return { outcome: worst ? failures[worst.step.kind as keyof typeof failures] : 'done', judgements };
  }

  async #perform(step: Step, news: Product[]): Promise<void> {
    const needed = this.#steps.filter(({ id }) => step.needs.includes(id));
    if (step.kind === 'implement') {
      const earlier = this.#steps.filter((other) => step.after.includes(other.id) && isJudge(other) && other.document);
      this.#isHalted ||= !earlier.every((judge) => isSatisfied(this.#judgementOf(judge)));
    }
    const isInVain =
      isJudge(step) && needed.some((other) => other.document === step.document && this.#hasFailed(other));
    if (this.#isHalted || isInVain) return;
    if (step.kind === 'fix') return this.#fix(step);
    const inputs = [...new Set([...needed.flatMap((other) => this.#told(other, step)), ...news])];
    if (step.kind === 'agree') return this.#agree(step, inputs);
    const products = await this.#callEach(step, step.kind, step.by.length > 0 ? step.by : [undefined], inputs);
    if (isJudge(step)) this.#judge(step, products);
  }

  /** A step is told the current text of each document. The one that it is about comes separately, in `document`. */
  #told(other: Step, step: Step): Product[] {
    const products = this.#products.get(other.id) ?? [];
    if (!other.document) return products;
    if (other.document === step.document) return [];
    if (other.document !== other.id) return other.kind === 'review' ? products : [];
    return [{ key: other.id, kind: 'draft', status: 'done', text: this.#documents.get(other.id) ?? '' }];
  }

  async #agree(step: Step, inputs: Product[]): Promise<void> {
    const author = step.by.slice(0, 1);
    if (!this.#documents.has(step.document ?? '')) await this.#callEach(step, 'draft', author, inputs);
    for (let pass = 1; ; pass++) {
      const votes = await this.#callEach(step, 'vote', step.by, inputs);
      this.#judge(step, votes);
      if (!this.#hasFailed(step)) return;
      this.#isHalted = pass === step.passes;
      if (this.#isHalted) return;
      await this.#callEach(step, 'revise', author, [...inputs, ...votes.filter(({ status }) => status === 'failed')]);
    }
  }

  async #fix(step: Step): Promise<void> {
    const judges = judgesOf(this.#steps.slice(0, this.#steps.indexOf(step)), step.document);
    const context = this.#steps.filter((other) => step.needs.includes(other.id) && !isJudge(other));
    for (let pass = 1; pass <= step.passes && !this.#isHalted; pass++) {
      const objections = judges
        .filter((judge) => this.#hasFailed(judge))
        .flatMap(({ id }) => this.#products.get(id) ?? []);
      if (objections.length === 0) return;
      const inputs = [...context.flatMap((other) => this.#told(other, step)), ...objections];
      const fixed = await this.#callEach(step, step.document ? 'revise' : 'fix', step.by, inputs);
      const spared = judges.filter(
        ({ id, kind }) => kind === 'review' && step.review_again === false && this.#judged.has(id),
      );
      for (const judge of judges) {
        const old = this.#judged.get(judge.id);
        // Findings that led to no change still stand.
        if (old && spared.includes(judge)) old.isWaived = old.subject !== this.#subjectOf(judge);
      }
      const again = judges.filter((judge) => !spared.includes(judge));
      await this.run(again, step.document ? objections : [...objections, ...fixed]);
    }
  }

  async #callEach(step: Step, kind: Call['kind'], by: (string | undefined)[], inputs: Product[]): Promise<Product[]> {
    const products = await allEnded(by.map((name) => this.#call(step, kind, name, inputs)));
    this.#products.set(step.id, products);
    const [first] = products;
    if (first && step.document && kind !== 'vote' && kind !== 'review') this.#documents.set(step.document, first.text);
    return products;
  }

  async #call(
    step: Step,
    kind: Call['kind'],
    by: string | undefined,
    inputs: Product[],
    more: Partial<Assignment> = {},
  ): Promise<Product> {
    const name = [step.id, kind !== step.kind && kind, by].filter(Boolean).join('/');
    const count = (this.#counts.get(name) ?? 0) + 1;
    this.#counts.set(name, count);
    const key = count > 1 ? `${name}#${count}` : name;
    const document = step.document && this.#documents.get(step.document);
    const subject = this.#subjectOf(step);
    const result = await this.#make({
      key,
      step,
      kind,
      by,
      commit: this.#commit,
      document,
      subject,
      inputs,
      question: step.instructions,
      ...more,
    });
    this.#commit = result.commit ?? this.#commit;
    const question = step.may_ask && kind !== 'ask' && questionIn(result.text);
    if (!question) return { ...result, key, kind, by };
    const { text } = await this.#call(step, 'ask', by, [], { question });
    return this.#call(step, kind, by, inputs, { reply: { to: key, text } });
  }

  #judge(step: Step, products: Product[]): void {
    this.#judged.set(step.id, {
      subject: this.#subjectOf(step),
      passed: products.every(({ status }) => status === 'passed'),
    });
  }

  #subjectOf({ document }: Step): string {
    const text = document && this.#documents.get(document);
    return text === undefined ? this.#commit : digestOf(text);
  }

  #hasFailed(step: Step): boolean {
    return this.#judgementOf(step).status === 'failed';
  }

  #judgementOf(step: Step): Judgement {
    const judged = this.#judged.get(step.id);
    const products = this.#products.get(step.id) ?? [];
    if (!judged) return { step, status: 'missing', products: [] };
    if (judged.subject !== this.#subjectOf(step))
      return { step, status: judged.isWaived ? 'waived' : 'stale', products };
    return { step, status: judged.passed ? 'passed' : 'failed', products };
  }
}

function isSatisfied({ status }: Judgement): boolean {
  return status === 'passed' || status === 'waived';
}

/** As Promise.all, but a failure waits for the work beside it. */
async function allEnded<Value>(promises: Promise<Value>[]): Promise<Value[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
