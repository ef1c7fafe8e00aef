'use strict';
// Makes each table's headers sort it. Cells are only read as text, and moved.
const collator = new Intl.Collator('en', {numeric: true});

function sort(table, header) {
  const numeric = header.classList.contains('n');
  const before = header.getAttribute('aria-sort');
  const up = before ? before === 'descending' : !numeric;
  const keyed = Array.from(table.tBodies[0].rows, row => {
    const text = row.cells[header.cellIndex].textContent;
    return {row, key: numeric ? parseFloat(text.replace(/^[*~<>]+/, '')) : text};
  });
  const compare = numeric ? (a, b) => a - b : collator.compare;
  // What is unknown comes last either way.
  keyed.sort((a, b) => Number.isNaN(a.key) - Number.isNaN(b.key) || (up ? 1 : -1) * compare(a.key, b.key));
  for (const other of header.parentNode.cells) other.removeAttribute('aria-sort');
  header.setAttribute('aria-sort', up ? 'ascending' : 'descending');
  for (const {row} of keyed) table.tBodies[0].append(row);
}

for (const header of document.querySelectorAll('th')) {
  const button = document.createElement('button');
  button.append(...header.childNodes);
  button.addEventListener('click', () => sort(header.closest('table'), header));
  header.append(button);
}
