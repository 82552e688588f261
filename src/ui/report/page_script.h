#pragma once

#include <string_view>

namespace inspan {

// Sorts and filters the table of explorer.h. It has nothing of the study in it: it reads the page's
// text, and writes only text.
inline constexpr std::string_view page_script = R"js(<script>
"use strict";
(() => {
  const table = document.getElementById("trials");
  if (!table) return;
  const [filter, count, more] =
    ["filter", "count", "more"].map((id) => document.getElementById(id));
  const heads = [...table.tHead.rows[0].cells];
  const names = heads.map((head) => head.textContent.toLowerCase());
  const lines = document.querySelectorAll("#parallel polyline");
  const rows = [...table.tBodies[0].rows].map((element) => ({
    element,
    cells: [...element.cells].map((cell) => cell.textContent.trim().toLowerCase()),
  }));
  const page = 200;
  let most = page;
  const ranges = new Map();  // by axis: a test of a row

  const number = (text) => (text === "" ? NaN : Number(text.replace(/^(-?)inf$/, "$1Infinity")));
  const relations = {
    "<": (a, b) => number(a) < number(b),
    "<=": (a, b) => number(a) <= number(b),
    ">": (a, b) => number(a) > number(b),
    ">=": (a, b) => number(a) >= number(b),
    "=": (a, b) => a === b || number(a) === number(b) || a.startsWith(b + ", "),
    "!=": (a, b) => !relations["="](a, b),
  };

  // A word is looked for in every cell, unless it compares a column.
  function testFor(word) {
    const [, name, relation, value] = word.match(/^(.+?)(<=|>=|!=|<|>|=)(.*)$/) || [];
    const column = names.findIndex((each) => each.replaceAll(" ", "_") === name);
    if (column < 0) return (cells) => cells.some((cell) => cell.includes(word));
    return (cells) => value === "" || relations[relation](cells[column], value);
  }

  function show() {
    const text = filter.value.toLowerCase().replace(/\s*(<=|>=|!=|<|>|==?)\s*/g, "$1");
    const words = text.replaceAll("==", "=").split(/\s+/).filter(Boolean);
    const tests = [...words.map(testFor), ...ranges.values()];
    const kept = new Set();
    for (const { element, cells } of rows) {
      const fits = tests.every((test) => test(cells));
      if (fits) kept.add(cells[0]);
      element.hidden = !fits || kept.size > most;
    }
    for (const line of lines) line.classList.toggle("faint", !kept.has(line.dataset.trial));
    count.textContent = `${kept.size} of ${rows.length} trials`;
    more.hidden = kept.size <= most;
  }

  // Empty cells come last either way.
  function sortBy(column) {
    const sign = heads[column].ariaSort === "ascending" ? -1 : 1;
    for (const head of heads) head.ariaSort = null;
    heads[column].ariaSort = sign > 0 ? "ascending" : "descending";
    rows.sort(({ cells: x }, { cells: y }) => {
      const [a, b] = [x[column], y[column]];
      if (a === "" || b === "") return (a === "") - (b === "");
      const [m, n] = [number(a), number(b)];
      return sign * (isNaN(m) - isNaN(n) || (isNaN(m) ? a.localeCompare(b) : (m > n) - (m < n)));
    });
    for (const { element } of rows) table.tBodies[0].append(element);
    show();
  }

  // Dragging along an axis keeps the trials whose lines cross it there, and a click lets all in.
  function listenTo(axis) {
    const grip = axis.querySelector(".grip");
    const [top, height] = [grip.y.baseVal.value, grip.height.baseVal.value];
    const mark = axis.insertBefore(grip.cloneNode(), grip);
    mark.setAttribute("class", "range");
    mark.setAttribute("height", 0);
    const column = names.indexOf(axis.dataset.name.toLowerCase(), 2);
    const scale = axis.dataset.scale === "log" ? Math.log : Number;
    const [low, high] = [scale(axis.dataset.low), scale(axis.dataset.high)];
    const x = axis.transform.baseVal[0].matrix.e;
    const crossings = new Map();
    for (const line of axis.dataset.scale === "choice" ? lines : []) {
      const point = [...line.points].find((each) => each.x === x);
      if (point) crossings.set(line.dataset.trial, point.y);
    }
    const byChoice = new Map(rows.filter(({ cells }) => crossings.has(cells[0]))
      .map(({ cells }) => [cells[column], crossings.get(cells[0])]));
    const within = (y) => Math.min(Math.max(y, top), top + height);
    const yOfRow = (cells) => axis.dataset.scale === "choice" ? byChoice.get(cells[column])
      : within(top + height * (high - scale(number(cells[column]))) / (high - low));
    const yOf = (event) => within(
      new DOMPoint(event.clientX, event.clientY).matrixTransform(axis.getScreenCTM().inverse()).y);
    let start = null;
    const drag = (event) => {
      if (start === null) return;
      const [from, to] = [start, yOf(event)].sort((a, b) => a - b);
      mark.setAttribute("y", from);
      mark.setAttribute("height", to - from < 3 ? 0 : to - from);
      if (to - from < 3) ranges.delete(axis);
      else ranges.set(axis, (cells) => yOfRow(cells) >= from && yOfRow(cells) <= to);
      show();
    };
    grip.addEventListener("pointerdown", (event) => { start = yOf(event); drag(event); });
    addEventListener("pointermove", drag);
    addEventListener("pointerup", () => { start = null; });
  }

  heads.forEach((head, column) => head.addEventListener("click", () => sortBy(column)));
  document.querySelectorAll(".upright").forEach(listenTo);
  filter.addEventListener("input", () => { most = page; show(); });
  more.addEventListener("click", () => { most *= 5; show(); });
  show();
})();
</script>
)js";

}  // namespace inspan
