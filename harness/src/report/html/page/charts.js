// Reads a chart's values out, from the table under it, for a pointer, a finger or the arrow keys.

for (const figure of document.querySelectorAll("figure")) {
  const chart = figure.querySelector("svg");
  const [heading, ...rows] = figure.querySelector(".values table").rows;
  let current = 0;

  const show = index => {
    current = Math.max(0, Math.min(index, rows.length - 1));
    const [size, ...cells] = rows[current].cells;
    const values = cells
      .filter(cell => cell.textContent && !cell.matches(".unwanted"))
      .map(cell => `${heading.cells[cell.cellIndex].textContent}: ${cell.textContent}`);
    figure.querySelector(".readout").textContent = [`At ${size.textContent}`, ...values].join("\n");
    chart.querySelector(".cursor").setAttribute("transform", `translate(${rows[current].dataset.x})`);
  };
  const showNearest = event => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(chart.getScreenCTM().inverse());
    const distances = rows.map(row => Math.abs(row.dataset.x - x));
    show(distances.indexOf(Math.min(...distances)));
  };

  chart.tabIndex = 0;
  chart.ariaLabel += ". The left and right arrow keys read its values.";
  chart.addEventListener("pointerdown", showNearest);
  chart.addEventListener("pointermove", showNearest);
  chart.addEventListener("focus", () => show(current));
  chart.addEventListener("keydown", event => {
    const next = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: rows.length }[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    show(next);
  });
}
