// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are what is sorted out
/** A whole sequence, the start of one at the end of the text, or one control character. */
const control =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_^Xk][^\x07\x1b]*(?:\x07|\x1b\\)|(\x1b(?:\[[0-?]*[ -/]*|[\]P_^Xk][^\x07\x1b]*\x1b?|[ -/]*)$)|\x1b[ -/]*[0-~]|[\0-\x06\x0e-\x1f\x7f-\x9f]/g;
/** Drawing, modes, and questions about the cursor and the colours. Not windows (t), printers (i) or key definitions (p). */
const allowed =
  /^\x1b(?:\[[0-?]*[@A-MPSTXZ`a-hlmnq-su]|\[\d* q|\[\?\d+\$p|[78=>DEM]|\([0B]|\](?:10|11|4;\d+);\?(?:\x07|\x1b\\))$/;
const longestSequence = 100_000;

/**
 * Lets a program in the sandbox draw on the user's terminal, and no more. Other sequences read or set the clipboard,
 * set the title, or have the terminal open a file. Only whole sequences go out, so none can be built from parts.
 */
export function screenFilter(): (text: string) => string {
  let held = '';
  return (text) => {
    const whole = held + text;
    held = '';
    return whole.replace(control, (sequence, unfinished: string | undefined) => {
      if (unfinished && unfinished.length < longestSequence) held = unfinished;
      return allowed.test(sequence) ? sequence : '';
    });
  };
}
