"use strict";
// Shows a chart's values on hover, touch or the arrow keys. Text enters only through textContent.
for (const chart of document.querySelectorAll(".chart")) {
  const tips = JSON.parse(chart.dataset.tips);
  const stops = [...new Set(tips.map(([x]) => x))].sort((a, b) => a - b);
  const cursor = chart.querySelector(".cursor");
  const box = chart.querySelector(".tip");
  let current = stops.length - 1;

  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

  const show = (index) => {
    current = Math.max(0, Math.min(index, stops.length - 1));
    const x = stops[current];
    box.replaceChildren();
    for (const [, heading, lines] of tips.filter(([at]) => Math.abs(at - x) < 0.3)) {
      const list = element("dl", "");
      for (const [name, value] of lines) list.append(element("dt", name), element("dd", value));
      box.append(element("b", heading), list);
    }
    cursor.hidden = box.hidden = false;
    cursor.style.left = `${x}%`;
    const at = (x / 100) * chart.clientWidth;
    const beside = x > 50 ? at - box.offsetWidth - 14 : at + 14;
    box.style.left = `${Math.max(0, Math.min(beside, chart.clientWidth - box.offsetWidth))}px`;
  };

  const hide = () => (cursor.hidden = box.hidden = true);

  const point = (event) => {
    const { left, width } = chart.getBoundingClientRect();
    const near = [...chart.querySelectorAll(".target")].filter((target) => {
      const { x, y, width: size } = target.getBoundingClientRect();
      return Math.hypot(x + size / 2 - event.clientX, y + size / 2 - event.clientY) < size / 2;
    });
    const wanted = near.length === 1 ? near[0].dataset.x : (100 * (event.clientX - left)) / width;
    const distances = stops.map((x) => Math.abs(x - wanted));
    show(distances.indexOf(Math.min(...distances)));
  };

  chart.addEventListener("pointermove", point);
  chart.addEventListener("pointerdown", point);
  chart.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  chart.addEventListener("focus", () => show(current));
  chart.addEventListener("blur", hide);
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (step) {
      event.preventDefault();
      show(current + step);
    }
    if (event.key === "Escape") hide();
  });
}
