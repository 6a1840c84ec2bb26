/** Compiled by the build. Templates named *.html.hbs escape what they insert. */
declare module '*.hbs' {
  const render: (context: object) => string;
  export default render;
}
