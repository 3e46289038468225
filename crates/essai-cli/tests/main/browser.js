// Looks at the page in each frame, and leaves [faults, number of plots] as JSON in an output element.
"use strict";

function read(url) {
  const request = new XMLHttpRequest();
  request.open("GET", url, false);
  try {
    request.send();
  } catch {
    return "";
  }
  return request.responseText;
}

function checkLabels(svg, complain) {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll("text")].map((text) => {
    // A label's box has room above and below its letters.
    const box = text.getBoundingClientRect();
    const slack = 0.2 * Math.min(box.width, box.height);
    const [left, top] = [box.left + slack, box.top + slack];
    return { name: text.textContent.trim(), left, top, right: box.right - slack, bottom: box.bottom - slack };
  }).filter((label) => label.name);
  labels.forEach((a, at) => {
    if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom) {
      complain(`"${a.name}" is clipped`);
    }
    const under = (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const other = labels.slice(at + 1).find(under);
    if (other) complain(`"${a.name}" overlaps "${other.name}"`);
  });
}

// The picture is laid out here, away from its page's style sheet.
function checkPicture(url, complain) {
  const file = new DOMParser().parseFromString(read(url), "image/svg+xml");
  if (file.querySelector("parsererror") || !(file.documentElement instanceof SVGSVGElement)) {
    return complain("does not parse");
  }
  if (!file.querySelector("svg > title")?.textContent) complain("has no title");
  if (file.querySelector("[class], style, script, img, foreignObject")) complain("does not stand alone");
  const svg = document.body.appendChild(document.importNode(file.documentElement, true));
  checkLabels(svg, complain);
  svg.remove();
}

function checkPage(frame, withFiles, complain) {
  const page = frame.contentDocument;
  page.querySelectorAll("details").forEach((details) => (details.open = true));
  const root = page.documentElement;
  if (!page.body.textContent) complain("is empty");
  if (root.scrollWidth > root.clientWidth) complain(`scrolls sideways, to ${root.scrollWidth}`);
  if (page.querySelector("#injected, script")) complain("text became markup");
  const asked = [...page.querySelectorAll("[src], link")].map((it) => it.src ?? it.href);
  const fetched = frame.contentWindow.performance.getEntriesByType("resource").map((it) => it.name);
  for (const url of [...asked, ...fetched]) {
    if (!url.startsWith("data:")) complain(`loads ${url}`);
  }

  const plots = [...page.querySelectorAll("figure > :is(svg, .bars)")];
  for (const plot of plots) {
    const links = [...plot.parentElement.querySelectorAll(".save a")].map((link) => link.href);
    const about = (fault) => complain(`${links[0]?.split("/").pop()}: ${fault}`);
    const box = plot.getBoundingClientRect();
    if (box.width < 150 || box.height < 10) about("has no size");
    if (plot.parentElement.scrollWidth > plot.parentElement.clientWidth) about("sticks out");
    if (plot.matches("svg")) checkLabels(plot, about);
    if (links.length !== 2) {
      about("cannot be saved");
    } else if (withFiles) {
      checkPicture(links[0], (fault) => about(`in its file, ${fault}`));
      if (read(links[1]).trim().split("\n", 2).length < 2) about("its CSV has no rows");
    }
  }
  return plots.length;
}

addEventListener("load", () => {
  const faults = [];
  let plots = 0;
  const frames = [...document.querySelectorAll("iframe")];
  for (const frame of frames) {
    const name = `${frame.src.split("/").slice(-2).join("/")} at ${frame.width}`;
    const isFirst = frames.find((other) => other.src === frame.src) === frame;
    const count = checkPage(frame, isFirst, (fault) => faults.push(`${name}: ${fault}`));
    plots += isFirst ? count : 0;
  }
  const output = document.createElement("output");
  output.textContent = JSON.stringify([faults, plots]);
  document.documentElement.replaceChildren(output);
});
