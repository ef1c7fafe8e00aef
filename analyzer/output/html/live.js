'use strict';
// Fetches the page anew every two seconds, and swaps its parts in. That keeps the place, as a reload might not.
async function refresh() {
  if (document.hidden || !getSelection().isCollapsed) return;
  const response = await fetch(location.href, {signal: AbortSignal.timeout(5000)});
  const page = new DOMParser().parseFromString(await response.text(), 'text/html');
  const focused = document.activeElement.getAttribute('href');
  for (const part of ['header', 'main']) document.querySelector(part).replaceChildren(...page.querySelector(part).children);
  if (focused) [...document.links].find(link => link.getAttribute('href') === focused)?.focus({preventScroll: true});
  document.title = page.title;
  document.body.classList.remove('stale');
}

(function later() {
  setTimeout(() => refresh().catch(() => document.body.classList.add('stale')).finally(later), 2000);
})();
