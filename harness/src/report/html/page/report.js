// The filters. All content is in the markup already, and this only hides some of it.
//
// An element with data-cases is wanted if one of those cases matches. One with data-whole is
// wanted if anything inside it is. The style sheet decides what becomes of the others. An element
// with data-count says how many of those cases match.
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
  const isActive = all.length > 0;
  for (const { element, numbers } of parts) {
    want(element, !isActive || numbers.some(number => matches[number]));
  }
  for (const whole of document.querySelectorAll("[data-whole]")) {
    want(whole, !isActive || whole.querySelector("[data-cases]:not(.unwanted)"));
  }
  for (const link of document.querySelectorAll("nav a")) {
    want(link, !document.querySelector(link.hash).matches(".unwanted"));
  }
  for (const counter of document.querySelectorAll("[data-count]")) {
    const numbers = counter.dataset.count.split(" ");
    const left = numbers.filter(number => !isActive || matches[number]).length;
    const part = left < numbers.length ? `${left} of ` : "";
    counter.textContent = `${part}${numbers.length} ${numbers.length === 1 ? "case" : "cases"}`;
  }
  for (const hidden of document.querySelectorAll(".member.unwanted[open]")) {
    openOnly(hidden.parentElement.querySelector(".member:not(.unwanted)"));
  }
  for (const remark of document.querySelectorAll(".if-filtered")) remark.hidden = !isActive;
  for (const total of document.querySelectorAll(".whole-run")) total.hidden = isActive;
  for (const menu of form.querySelectorAll("select")) menu.classList.toggle("chosen", menu.value !== "");
  const count = matches.filter(Boolean).length;
  form.querySelector("output").textContent = isActive ? `${count} of ${cases.length} cases` : "";
  clear.hidden = !isActive;
}

// A cell of the matrix is only faded, and must not lead to what is hidden.
function want(element, isWanted) {
  if (element.classList.contains("unwanted") === !isWanted) return;
  element.classList.toggle("unwanted");
  element.inert = !isWanted;
}

// Shows one case of a finding, and closes the others.
function openOnly(member) {
  for (const other of member?.parentElement.querySelectorAll(".member") ?? []) other.open = other === member;
}

// Closing a case above it moves the target, so the page scrolls afterwards.
function reveal(hash) {
  const member = document.getElementById(hash.slice(1))?.closest(".member");
  openOnly(member);
  member?.scrollIntoView();
}

form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", event => event.preventDefault());
clear.addEventListener("click", () => {
  form.reset();
  form.elements.words.focus();
  filter();
});
window.addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
document.addEventListener("keydown", event => {
  if (event.key !== "/" || form.contains(event.target)) return;
  event.preventDefault();
  form.elements.words.focus();
});
// A browser restores the controls when the reader comes back from a piece of evidence.
window.addEventListener("pageshow", () => demands().length > 0 && filter());
form.hidden = false;
