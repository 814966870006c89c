
function makeSortable(table) {
  const headings = [...table.tHead.lastElementChild.cells];
  const natural = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    heading.firstChild.onclick = () => {
      // The first click puts the worst view first, whichever way the score runs. The second reverses the order.
      const { worstFirst } = heading.dataset;
      const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? worstFirst ?? "ascending";
      const sign = order === "ascending" ? 1 : -1;
      const compare = (a, b) => {
        if (column === 0) return sign * natural.compare(a.textContent, b.textContent);
        const [x, y] = [Number(a.dataset.value), Number(b.dataset.value)];
        // A view without this score always comes last.
        return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
      };
      for (const other of headings) other.ariaSort = other === heading ? order : null;
      const words = column === 0 ? "Sorted by name." : order === worstFirst ? "Worst first." : "Best first.";
      table.closest(".table").querySelector(".order").textContent = words;
      const body = table.tBodies[0];
      for (const row of [...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column]))) body.append(row);
    };
  });
}

/** Each entry holds a link from a table's row, and the function that shows the row's view. */
const rowLinks = [];

/** Link each row to its images. A row that has none on this page says how to get them. */
function linkRows(table, viewer) {
  const advice = element("div", { className: "advice", role: "status" });
  table.parentNode.after(advice);
  for (const { cells: [cell] } of table.tBodies[0].rows) {
    const name = cell.textContent;
    const view = viewer?.views.find((each) => each.name === name);
    if (!view) {
      const onclick = () => {
        advice.replaceChildren(commandFor(table, `This page has no images of ${name}.`, name));
        advice.scrollIntoView({ block: "nearest" });
      };
      cell.replaceChildren(element("button", { type: "button", title: "How to get its images", onclick }, name));
      continue;
    }
    const link = element("a", { href: `#${viewer.root.closest("section").id}`, title: "Show its images" }, name);
    const show = () => {
      viewer.open(view);
      viewer.root.focus({ preventScroll: true });
      viewer.root.closest("section").scrollIntoView();
    };
    const row = rowLinks.push({ link, show }) - 1;
    link.onclick = (event) => {
      event.preventDefault();
      history.replaceState({ row, atImages: false }, "");
      history.pushState({ row, atImages: true }, "", link.href);
      show();
    };
    cell.replaceChildren(link);
  }
}

addEventListener("popstate", ({ state }) => {
  const { link, show } = rowLinks[state?.row] ?? {};
  // The browser restores its own scroll position after this event, so the focus moves a moment later.
  if (link) setTimeout(state.atImages ? show : () => link.focus());
});

let openedForPrinting = [];
addEventListener("beforeprint", () => {
  openedForPrinting = [...document.querySelectorAll("details:not([open])")];
  for (const details of openedForPrinting) details.open = true;
});
addEventListener("afterprint", () => openedForPrinting.forEach((details) => (details.open = false)));

document.getElementById("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
};
for (const button of document.querySelectorAll("[data-copy]")) button.onclick = () => copy(button);
for (const article of document.querySelectorAll("article")) {
  const root = article.querySelector(".viewer");
  const viewer = root && new Viewer(root);
  for (const table of article.querySelectorAll(".sortable")) {
    makeSortable(table);
    linkRows(table, viewer);
  }
}
