// The filters. All content is in the markup already, and this only hides some of it.
//
// An element with data-cases is wanted if one of those cases matches. One with data-whole is
// wanted if anything inside it is. The style sheet decides what becomes of the others.
"use strict";

const form = document.getElementById("filters");
const [terms, cases] = JSON.parse(form.dataset.index);
const lowerTerms = terms.map(term => term.toLowerCase());
const clear = form.querySelector("button");
let parts;

// Each demand says, for every term, whether it is met by that term.
function demands() {
  const words = form.elements.words.value.toLowerCase().split(/\s+/).filter(Boolean);
  const verdicts = form.elements.verdict.value.split(" ").filter(Boolean).map(word => `verdict=${word}`);
  const chosen = [...form.querySelectorAll(".axis")].filter(menu => menu.value);
  return [
    ...words.map(meeting),
    ...(verdicts.length ? [terms.map(term => verdicts.includes(term))] : []),
    ...chosen.map(menu => Number(menu.value)).map(wanted => terms.map((_, term) => term === wanted)),
  ];
}

// A whole `key=value` is exact, so that ranks=1 does not find ranks=16. Other words are sought in values.
function meeting(word) {
  if (lowerTerms.includes(word)) return lowerTerms.map(term => term === word);
  return lowerTerms.map(term => term.includes(word, word.includes("=") ? 0 : term.indexOf("=")));
}

function filter() {
  const all = demands();
  const matches = cases.map(own => all.every(isMetBy => own.some(term => isMetBy[term])));
  parts ??= [...document.querySelectorAll("[data-cases]")].map(element => ({
    element,
    numbers: element.dataset.cases.split(" "),
  }));
  for (const { element, numbers } of parts) {
    element.classList.toggle("unwanted", all.length > 0 && !numbers.some(number => matches[number]));
  }
  for (const whole of document.querySelectorAll("[data-whole]")) {
    whole.classList.toggle("unwanted", !whole.querySelector("[data-cases]:not(.unwanted)"));
  }
  for (const menu of form.querySelectorAll("select")) menu.classList.toggle("chosen", menu.value !== "");
  const count = matches.filter(Boolean).length;
  form.querySelector("output").textContent = all.length ? `${count} of ${cases.length} cases` : "";
  clear.hidden = all.length === 0;
}

form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", event => event.preventDefault());
clear.addEventListener("click", () => {
  form.reset();
  filter();
});
document.addEventListener("keydown", event => {
  if (event.key !== "/" || form.contains(event.target)) return;
  event.preventDefault();
  form.elements.words.focus();
});
// A browser restores the controls when the reader comes back from a piece of evidence.
window.addEventListener("pageshow", () => demands().length > 0 && filter());
form.hidden = false;
