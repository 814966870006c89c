
function makeSortable(table) {
  const headings = [...table.tHead.lastElementChild.cells];
  const natural = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    heading.firstChild.onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      const order = (a, b) => {
        if (column === 0) return sign * natural.compare(a.textContent, b.textContent);
        const [x, y] = [Number(a.dataset.key), Number(b.dataset.key)];
        // A view without this score comes last, whichever way the others run.
        return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
      };
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const body = table.tBodies[0];
      for (const row of [...body.rows].sort((a, b) => order(a.cells[column], b.cells[column]))) body.append(row);
    };
  });
}

function linkRows(viewer) {
  for (const cell of viewer.root.closest("article").querySelectorAll(".sortable tbody td:first-child")) {
    const view = viewer.views.find(({ name }) => name === cell.textContent);
    const onclick = () => {
      viewer.open(view);
      viewer.root.scrollIntoView();
    };
    if (view) cell.replaceChildren(element("button", { type: "button", title: "Show its pictures", onclick }, view.name));
  }
}

async function copy(button) {
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Select the text to copy it";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
}

document.getElementById("theme").onclick = () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
};
for (const button of document.querySelectorAll("[data-copy]")) button.onclick = () => copy(button);
for (const table of document.querySelectorAll(".sortable")) makeSortable(table);
for (const root of document.querySelectorAll(".viewer")) linkRows(new Viewer(root));
