export function currentRoute(): string {
  return location.hash.slice(1) || '/';
}

export function pathOf(route: string): string {
  return route.split('?')[0] ?? '';
}
