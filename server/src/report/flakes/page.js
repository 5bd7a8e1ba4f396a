// Filters and sorts the tables of the flake report.
const rows = [...document.querySelectorAll("tbody tr")];
const leaders = [...document.querySelectorAll("#leaders tbody tr")];

document.querySelector("#filter")?.addEventListener("input", (event) => {
  const words = event.target.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = leaders.filter((row) => !row.hidden).length;
  document.querySelector("#shown").value = `${shown} of ${leaders.length}`;
});

for (const button of document.querySelectorAll("th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const value = (row) => Number(row.cells[heading.cellIndex].dataset.value);
    document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", "descending");
    document.querySelector("#leaders tbody").append(...leaders.toSorted((a, b) => value(b) - value(a)));
  });
}
