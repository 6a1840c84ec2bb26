import fc from 'fast-check';
import { expect, test } from 'vitest';
import { screenFilter } from '../../src/terminal/lend.ts';

const drawing = 'a\x1b[1;31mé\x1b[?25l\x1b[2 q\x1b7\r\n\x1b]11;?\x1b\\\x1b[6n';

test.each([
  ['the clipboard', '\x1b]52;c;?\x07'],
  ['the title', '\x1b]2;title\x1b\\\x1b[21t'],
  ['a file, through kitty', '\x1b_Gt=f;L2V0Yw==\x1b\\'],
  ['the printer', '\x1b[5i'],
  ['a reset', '\x1bc'],
  ['8-bit controls', '\x9d\x90\x9b'],
])('drawing passes and %s does not, wherever the text is cut', (_, sequence) => {
  const text = drawing + sequence + drawing;
  for (let cut = 0; cut <= text.length; cut++) {
    const filter = screenFilter();
    expect(filter(text.slice(0, cut)) + filter(text.slice(cut))).toBe(drawing + drawing);
  }
});

test('what is left after a removal never joins into a forbidden sequence', () => {
  const part = fc.constantFrom('\x1b', ']', '[', '52;c;?', '\x07', '\\', 'P', '\0', '21', 't', 'm', '\n', '\x1b[m');
  const chunk = fc.array(part).map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.array(chunk), (chunks) => {
      const [, ...sequences] = chunks.map(screenFilter()).join('').split('\x1b');
      for (const sequence of sequences) expect(sequence).toMatch(/^\[[0-?]*[mPc]/);
    }),
    { seed: 1, numRuns: 2_000 },
  );
});
