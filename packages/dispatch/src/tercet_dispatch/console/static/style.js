// What the charts and the map share. Colours come from the style sheet, so they follow its light and dark.

export function colour(name, alpha = 1) {
  const probe = document.getElementById("drop");
  probe.style.outlineColor = `var(--${name})`;
  const [r, g, b] = getComputedStyle(probe).outlineColor.match(/[\d.]+/g);
  return `rgba(${r},${g},${b},${alpha})`;
}

// Plotly reads tags and links in a label.
export const asText = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%", "&#37;");

export const figure = (value, decimals) =>
  value === null ? "–" : value.toLocaleString("en", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" }).replace("-", "−");

export const layoutOf = (drawing, margin) => ({
  width: drawing.clientWidth,
  height: drawing.clientHeight,
  margin: { ...margin, autoexpand: false },
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
  font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: colour("soft") },
  showlegend: false,
});
