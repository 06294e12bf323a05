// The functions that math.py calls. mathjax.py loads this file into V8 after MathJax's components;
// no browser loads it.
"use strict";

const {mathjax} = MathJax._.mathjax;
const {TeX} = MathJax._.input.tex_ts;
const adaptor = MathJax._.adaptors.liteAdaptor.liteAdaptor();
MathJax._.handlers.html_ts.RegisterHTMLHandler(adaptor);
const font = new MathJax._.output.svg.fonts.tex_ts.TeXFont();

// Cached formulas are reused across pages, so a new document must not clear the glyph cache.
class PersistentGlyphOutput extends MathJax._.output.svg_ts.SVG {
  initialize() {
    if (!this.fontCache.getCache()) super.initialize();
  }
}
const outputJax = new PersistentGlyphOutput({font, fontCache: "global"});

// These are JupyterLab's settings.
const TEX_OPTIONS = {
  packages: [...MathJax._.input.tex.AllPackages.AllPackages, "require"],
  inlineMath: [["$", "$"], ["\\(", "\\)"]],
  displayMath: [["$$", "$$"], ["\\[", "\\]"]],
  processEscapes: true,
  processEnvironments: true,
};

const CONTAINER_WIDTH_PX = 360;  // a phone's width; multline spreads its lines across it
const MAX_CACHE_ENTRIES = 10000;
const MIN_FORMULA_COST = 500;  // characters counted against the limit, even if there is no SVG

// The table attributes of an inline formula with several lines. cell_content.css starts such a
// formula on a new line, and the text continues from the baseline of its last line.
const INLINE_TABLE_ATTRIBUTES = {columnalign: "left", align: "baseline -1", class: "lines"};

// Replace each row that contains \\ with a table that has one row for each line.
// JupyterLab's MathJax 4 starts a new line at every \\. MathJax 3 ignores those outside a table,
// which would join two equations into one.
function applyLineBreaks({math, data}) {
  const isBreak = (node) => node.isKind("mspace") && node.attributes.get("linebreak") === "newline";
  const rowsWithBreaks = [];
  data.root.walkTree((node) => {
    if (node.isKind("mrow") && node.childNodes.some(isBreak)) rowsWithBreaks.push(node);
  });
  const createNode = (...args) => data.nodeFactory.create("node", ...args);
  for (const row of rowsWithBreaks) {
    const lines = [[]];
    for (const child of row.childNodes) {
      if (isBreak(child)) lines.push([]);
      else lines.at(-1).push(child);
    }
    const tableRows = lines.map((line) => createNode("mtr", [createNode("mtd", line)]));
    const attributes = math.display ? {displaystyle: true} : INLINE_TABLE_ATTRIBUTES;
    row.setChildren([createNode("mtable", tableRows, {rowspacing: "0.3em", ...attributes})]);
  }
}

// Create a MathJax document in which the formulas in `definitions` have been evaluated.
function createDocument(definitions) {
  const inputJax = new TeX(TEX_OPTIONS);
  inputJax.postFilters.add(applyLineBreaks, -5.5);  // runs before attributes are inherited
  const document = mathjax.document("", {InputJax: inputJax, OutputJax: outputJax});
  for (const tex of definitions) convertToSvg(document, tex, true);
  return document;
}

// Return the SVG of `tex`, or "" if MathJax throws an error.
function convertToSvg(document, tex, display) {
  try {
    const options = {display, containerWidth: CONTAINER_WIDTH_PX};
    const container = document.convert(tex.replaceAll("\u2028", "\n"), options);
    return adaptor.innerHTML(container).toWellFormed();  // \unicode can produce a lone surrogate
  } catch {  // the formula is too deeply nested, or requires a package that is not loaded
    return "";
  }
}

const defaultDocument = createDocument([]);
let cachedDocument = {key: "[]", document: defaultDocument};
const svgCache = new Map();

// Return a document in which to convert `tex`. A document stores macros, so only formulas that
// follow the same `definitions` may share one.
function getDocument(definitions, tex, isDefinition) {
  if (!definitions.length && !isDefinition) return defaultDocument;
  const key = JSON.stringify(definitions);
  if (cachedDocument.key !== key || cachedDocument.document === defaultDocument) {
    cachedDocument = {key, document: createDocument(definitions)};
  }
  if (isDefinition) cachedDocument.key = JSON.stringify([...definitions, tex]);
  return cachedDocument.document;
}

function getCachedSvg(tex, display, definitions, isDefinition = false) {
  const key = JSON.stringify([tex, display, definitions]);
  if (!svgCache.has(key)) {
    if (svgCache.size >= MAX_CACHE_ENTRIES) svgCache.clear();
    svgCache.set(key, convertToSvg(getDocument(definitions, tex, isDefinition), tex, display));
  }
  return svgCache.get(key);
}

// Split each of `texts` into segments, which are strings or {tex, display, svg} objects.
// Formulas that match `definitionPattern` are appended to `definitions`. Once the SVG has reached
// `maxSvgLength` characters, the remaining text is returned unchanged and isComplete is false.
function typesetTexts(texts, definitions, definitionPattern, maxSvgLength) {
  const definitionRegExp = new RegExp(definitionPattern);
  const segments = texts.map(() => []);
  const offsets = texts.map(() => 0);
  const formulasWithReferences = [];
  let remainingLength = maxSvgLength;
  let isComplete = true;
  const matches = defaultDocument.inputJax[0].findMath(texts);
  for (const {n: index, start, end, math: tex, display} of matches) {
    if (remainingLength <= 0) {
      isComplete = false;
      break;
    }
    segments[index].push(texts[index].slice(offsets[index], start.n));
    offsets[index] = end.n;
    if (display === null) {  // an escaped dollar sign
      segments[index].push(tex);
      continue;
    }
    const isDefinition = definitionRegExp.test(tex);
    const formula = {tex, display, svg: getCachedSvg(tex, display, definitions, isDefinition)};
    segments[index].push(formula);
    remainingLength -= Math.max(formula.svg.length, MIN_FORMULA_COST);
    if (isDefinition) {
      definitions.push(tex);
      remainingLength -= definitions.join("").length;  // each is parsed again for later formulas
    } else if (/\\(eq)?ref\b/.test(tex)) {
      formulasWithReferences.push(formula);
    }
  }
  // A reference may precede its label, so convert it again with all the definitions.
  for (const formula of formulasWithReferences) {
    formula.svg = getCachedSvg(formula.tex, formula.display, definitions);
  }
  texts.forEach((text, index) => segments[index].push(text.slice(offsets[index])));
  return {segments, definitions, isComplete};
}

// Return the <path> elements of `glyphIds`, as one string.
function getGlyphPaths(glyphIds) {
  return adaptor.childNodes(outputJax.fontCache.getCache())
    .filter((path) => glyphIds.includes(adaptor.getAttribute(path, "id")))
    .map((path) => adaptor.outerHTML(path))
    .join("");
}
