import Handlebars from 'handlebars';

/** Only Handlebars' strict mode reads them. */
const positions = /,"loc":\{"start":\{[^}]*\},"end":\{[^}]*\}\}/g;

/** Turns a template into a module, so that the command carries only Handlebars' small runtime. */
export function compileTemplate(path: string, source: string): string {
  const compiled = Handlebars.precompile(source, { noEscape: !path.endsWith('.html.hbs'), knownHelpersOnly: true });
  return `import runtime from 'handlebars/runtime.js';\nexport default runtime.template(${String(compiled).replace(positions, '')});`;
}
