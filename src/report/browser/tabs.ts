import { element } from './elements.ts';
import { recall, remember } from './memory.ts';

/** Each heading of the first one's level starts a tab. Without scripts, and in print, they follow each other. */
export function enliveTabs(block: HTMLElement): void {
  const children = [...block.children];
  const first = children.find(({ tagName }) => /^H\d$/.test(tagName));
  if (!first) return;
  const panels: HTMLElement[] = [];
  for (const child of children.slice(children.indexOf(first))) {
    if (child.tagName === first.tagName)
      panels.push(element('div', { role: 'tabpanel', ariaLabel: child.textContent }));
    panels.at(-1)?.append(child);
  }
  const tabs = panels.map((panel, index) =>
    element('button', { role: 'tab', onclick: () => choose(index) }, panel.ariaLabel ?? ''),
  );
  const show = (chosen: number): void => {
    for (const [index, tab] of tabs.entries()) {
      Object.assign(tab, { ariaSelected: String(index === chosen), tabIndex: index === chosen ? 0 : -1 });
      panels[index]?.classList.toggle('behind', index !== chosen);
    }
  };
  const choose = (index: number): void => {
    show(index);
    remember(first.id, index);
  };
  const onkeydown = ({ key, target }: KeyboardEvent): void => {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = (tabs.indexOf(target as HTMLButtonElement) + step) % tabs.length;
    choose(next);
    tabs[next]?.focus();
  };
  for (const [index, panel] of panels.entries()) panel.addEventListener('reveal', () => choose(index));
  block.append(element('div', { role: 'tablist', onkeydown }, ...tabs), ...panels);
  show(Math.min(recall<number>(first.id) ?? 0, tabs.length - 1));
}
