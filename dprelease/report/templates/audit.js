// Pages, sorting and filters for each long table. Only one page of rows is laid out, except in print.
const MOST_CHOICES = 100;
const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b, "=": (a, b) => a === b,
};
const collator = new Intl.Collator("en", {numeric: true});
const add = (parent, tag, settings) => parent.appendChild(Object.assign(document.createElement(tag), settings));
const numberIn = text => parseFloat(text.replace(/^rho |,/g, ""));

// A column of a table, with its button to sort by and its filter. A cell's value leaves out its small print.
class Column {
  constructor(listing, heading) {
    const title = heading.textContent, cells = listing.rows.map(row => row.cells[heading.cellIndex]);
    Object.assign(this, {heading, title, cells, kind: heading.dataset.kind});
    this.values = cells.map(cell => {
      let text = "";
      for (let node = cell.firstChild; node && node.nodeName !== "SMALL"; node = node.nextSibling) text += node.textContent;
      return text.trim();
    });
    heading.textContent = "";
    add(heading, "button", {textContent: title, title: "Sort", onclick: () => listing.sortBy(this)});
    const choices = this.kind === "choice" ? [...new Set(this.values)].sort(collator.compare) : [];
    this.choices = choices.length && choices.length <= MOST_CHOICES ? choices : null;
    this.filter = this.choices
      ? add(heading, "select")
      : add(heading, "input", {type: "search", placeholder: this.kind === "number" ? "> 1" : "Filter"});
    this.filter.ariaLabel = `Filter by ${title}`;
    this.filter.addEventListener("input", () => listing.refresh());
    if (this.choices) this.filter.append(new Option("All", ""), ...choices.map(text => new Option(text || "(none)")));
  }

  // The cells' whole texts, in lower case. They are read at the first search.
  get texts() {
    return this.lowered ??= this.cells.map(cell => cell.textContent.toLowerCase());
  }

  // Which rows pass this column's filter, or null if it is empty. "=" asks for a whole value.
  test() {
    const typed = this.filter.value.trim().toLowerCase();
    if (!typed) return null;
    if (this.choices) return row => this.values[row] === this.choices[this.filter.selectedIndex - 1];
    const [, sign, rest] = typed.match(/^([<>]=?|=)?\s*(.*)/);
    if (this.kind === "number" && !isNaN(Number(rest)))
      return rest ? row => COMPARISONS[sign ?? "="](numberIn(this.values[row]), Number(rest)) : null;
    return sign === "=" ? row => this.values[row].toLowerCase() === rest : row => this.texts[row].includes(typed);
  }

  // Each row's rank, so that a sort compares only numbers.
  get ranks() {
    if (this.kind === "number") return this.ranked ??= this.values.map(text => numberIn(text) || 0);
    const places = new Map([...new Set(this.values)].sort(collator.compare).map((text, place) => [text, place]));
    return this.values.map(text => places.get(text));
  }
}

class Listing {
  constructor(table) {
    this.body = table.tBodies[0];
    this.rows = [...this.body.rows];
    this.size = Number(table.dataset.page);
    this.order = [...this.rows.keys()];
    this.shown = this.rows.slice(0, this.size);
    this.columns = [...table.querySelectorAll("th[data-kind]")].map(heading => new Column(this, heading));
    const pager = Object.assign(document.createElement("div"), {className: "pager"});
    this.search = add(pager, "input", {type: "search", placeholder: "Search", ariaLabel: "Search every column"});
    this.search.addEventListener("input", () => this.refresh());
    this.place = add(pager, "span", {ariaLive: "polite"});
    const last = () => Math.max(0, Math.ceil(this.found.length / this.size) - 1);
    const moves = {First: () => 0, Previous: () => Math.max(0, this.page - 1), Next: () => Math.min(last(), this.page + 1), Last: last};
    this.buttons = Object.entries(moves).map(([label, target]) => [
      add(pager, "button", {textContent: label, onclick: () => this.turnTo(target())}), target,
    ]);
    table.parentElement.before(pager);
    table.classList.add("live");
    addEventListener("beforeprint", () => this.show(0, Infinity));
    addEventListener("afterprint", () => this.turnTo(this.page));
    this.refresh();
  }

  sortBy(column) {
    const descending = column.heading.ariaSort === "ascending", ranks = column.ranks, sign = descending ? -1 : 1;
    this.columns.forEach(each => each.heading.ariaSort = null);
    column.heading.ariaSort = descending ? "descending" : "ascending";
    this.order.sort((a, b) => sign * (ranks[a] - ranks[b]) || a - b);
    this.refresh();
  }

  // Sets the filters of the columns that `wanted` names by their titles, and clears the rest.
  filterBy(wanted) {
    this.search.value = "";
    for (const {title, filter, choices} of this.columns) {
      if (choices) filter.selectedIndex = 1 + choices.indexOf(wanted[title]);
      else filter.value = title in wanted ? `=${wanted[title]}` : "";
    }
    this.refresh();
  }

  refresh() {
    const tests = this.columns.map(column => column.test()).filter(Boolean);
    const typed = this.search.value.trim().toLowerCase();
    if (typed) tests.push(row => this.columns.some(column => column.texts[row].includes(typed)));
    this.found = this.order.filter(row => tests.every(test => test(row)));
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    this.show(page * this.size, (page + 1) * this.size);
    this.buttons.forEach(([button, target]) => button.disabled = target() === page);
  }

  show(start, stop) {
    this.shown.forEach(row => row.hidden = true);
    this.shown = this.found.slice(start, stop).map(row => this.rows[row]);
    const moved = document.createDocumentFragment();
    this.shown.forEach(row => moved.appendChild(row).hidden = false);
    this.body.prepend(moved);
    const [from, to, found, all] = [start + 1, start + this.shown.length, this.found.length, this.rows.length].map(n => n.toLocaleString("en"));
    this.place.textContent = (this.found.length ? `${from}–${to} of ${found}` : "Nothing matches") + (found === all ? "" : `, filtered from ${all}`);
  }
}

for (const table of document.querySelectorAll(".paged")) {
  const listing = new Listing(table);
  if (table.matches(".releases"))
    for (const link of document.querySelectorAll("a[data-filter]"))
      link.addEventListener("click", () => listing.filterBy(JSON.parse(link.dataset.filter)));
}
