const PAGE_LENGTH = 12;

/* Plotly reads tags in its labels, and decodes entities. */
const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const dataIn = (element) => JSON.parse(element.querySelector("script").textContent);

function traces([style, label, colour, names], columns) {
  const [x, y, third] = names.map((name) => columns[name]);
  const trace = { x, y, name: asText(label), mode: "lines", line: { color: colour, width: 1.5 } };
  if (style === "band") {
    const edge = { ...trace, line: { width: 0 } };
    const opacity = Math.round(255 * STYLE.bandOpacity).toString(16);
    return [{ ...edge, showlegend: false }, { ...edge, y: third, fill: "tonexty", fillcolor: colour + opacity }];
  }
  if (style === "dashed") return [{ ...trace, line: { ...trace.line, dash: "dash" } }];
  return [{ ...trace, mode: "lines+markers", marker: { size: style === "points" ? third : 4 } }];
}

/* A new plot, so that no zoom is left from the last one. */
function plot(element, data, layout) {
  const frame = { margin: { t: 10, r: 10, b: 45, l: 55 }, font: { size: 12 }, legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" } };
  Plotly.newPlot(element, data, { ...frame, ...layout }, { displayModeBar: false, responsive: true });
}

function drawChart(element, [xTitle, yTitle, series], columns) {
  plot(element, series.flatMap((each) => traces(each, columns)), {
    xaxis: { title: { text: asText(xTitle) } },
    yaxis: { title: { text: asText(yTitle) }, rangemode: "tozero" },
  });
}

function drawDrivers(element, unit) {
  element.hidden = !unit.sensors;
  if (element.hidden) return Plotly.purge(element);
  const bars = { type: "bar", orientation: "h", x: unit.effects, y: unit.sensors.map(asText), marker: { color: STYLE.barColour } };
  plot(element, [bars], { xaxis: { title: { text: asText(element.dataset.title) } }, yaxis: { type: "category", automargin: true } });
}

function labelCells(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  for (const row of table.tBodies[0].rows) {
    [...row.cells].forEach((cell, column) => (cell.dataset.heading = headings[column]));
  }
}

function makeSortable(table) {
  const long = table.tBodies[0].rows.length > PAGE_LENGTH;
  const view = new DataTable(table, {
    order: [],
    autoWidth: false,
    paging: long,
    pageLength: PAGE_LENGTH,
    layout: {
      topStart: long || table.matches(".units") ? "search" : null,
      topEnd: null,
      bottomStart: long ? "info" : null,
      bottomEnd: long ? { paging: { numbers: false, firstLast: false } } : null,
    },
    language: { info: "_START_ to _END_ of _TOTAL_", paginate: { previous: "Previous", next: "Next" } },
  });
  if (long && !table.matches(".excerpt")) {
    addEventListener("beforeprint", () => view.page.len(-1).draw());
    addEventListener("afterprint", () => view.page.len(PAGE_LENGTH).draw());
  }
}

function linkToPanel(table) {
  const panel = table.nextElementSibling;
  const { chart, units } = dataIn(panel);
  let current = table.tBodies[0].rows[0];

  function show(row) {
    current.removeAttribute("aria-current");
    current = row;
    row.setAttribute("aria-current", "true");
    panel.querySelector("h3").textContent = `Unit ${row.cells[0].textContent}`;
    panel.querySelector(".about").textContent = row.querySelector(".why")?.textContent ?? "";
    drawDrivers(panel.querySelector(".drivers"), units[row.dataset.unit]);
    drawChart(panel.querySelector(".life"), chart, units[row.dataset.unit]);
  }

  function pick(event) {
    const row = event.target.closest("tr[data-unit]");
    if (!row) return;
    show(row);
    panel.scrollIntoView({ block: "nearest" });
  }

  table.addEventListener("click", pick);
  table.addEventListener("keydown", (event) => event.key === "Enter" && pick(event));
  show(current);
}

document.querySelectorAll("table.cards").forEach(labelCells);
document.querySelectorAll("table.units").forEach(linkToPanel);
document.querySelectorAll("table.units, table.sortable").forEach(makeSortable);
document.querySelectorAll(".plot.fixed").forEach((element) => drawChart(element, ...dataIn(element)));
