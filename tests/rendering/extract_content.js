// Serialize the rendered content under `root` as a string that is the same whether JupyterLab or
// lipkit rendered it. JupyterLab's formulas are read from their MathML, and lipkit's from the
// glyphs in their SVG.
(root) => {
  const createSet = (names) => new Set(names.split(" "));
  const HTML_TAGS = createSet(
    "p h1 h2 h3 h4 ol ul li table tr th td blockquote pre code em strong b u del sub sup br hr "
    + "center font",
  );
  const LAYOUT_NODE_TYPES = createSet(
    "mfrac msub msup msubsup munder mover munderover msqrt mroot menclose",
  );
  // The SVG has the children of these nodes in a different order from the MathML.
  const UNORDERED_NODE_TYPES = createSet("msubsup munderover mroot");
  // Root signs, accents and arrows are ignored, because their glyphs differ from their characters.
  const IGNORED_CHARACTERS = /[^\p{L}\p{N}+=<>≤≥≠−∈∑∞⟹◼,/\\?∗()[\]{}|‖]|ˆ/gu;
  const normalizeSymbols = (text) =>
    text.normalize("NFKC").replaceAll("∥", "‖").replace(IGNORED_CHARACTERS, "");

  function serializeMathNode(node) {
    if (node.nodeType === Node.TEXT_NODE) return normalizeSymbols(node.data);
    if (node.localName === "title") return "";
    if (node.localName === "use") {
      const glyphId = node.href.baseVal;
      if (!node.getBBox().width && !/-(20|A0|206\d)$/.test(glyphId)) return `(no glyph ${glyphId})`;
      return normalizeSymbols(String.fromCodePoint(parseInt(glyphId.split("-").at(-1), 16)));
    }
    if (node.getAttribute("linebreak") === "newline") return "⏎";
    const nodeType = node.dataset.mmlNode ?? node.localName;
    const children = [...node.childNodes].map(serializeMathNode).filter(Boolean);
    if (nodeType === "merror") return "(error)";
    if (nodeType === "mlabeledtr" && !node.dataset.mmlNode) children.push("⏎" + children.shift());
    if (nodeType === "mtr" || nodeType === "mlabeledtr") return `⏎${children.join("")}⏎`;
    if (UNORDERED_NODE_TYPES.has(nodeType)) children.sort();
    if (LAYOUT_NODE_TYPES.has(nodeType)) return `${nodeType}(${children.join(" ")})`;
    return children.join("");
  }

  function serializeFormula(node, isDisplay) {
    const text = serializeMathNode(node).split("⏎").filter(Boolean).join("⏎");
    return isDisplay ? `⟦${text}⟧` : `⟨${text}⟩`;
  }

  function serializeNode(node) {
    if (node.nodeType === Node.TEXT_NODE) return node.data;
    if (node.nodeType !== Node.ELEMENT_NODE) return "";
    if (node.matches(".jp-InternalAnchorLink, .jp-collapseHeadingButton, button")) return "";
    if (node.localName === "mjx-container") {
      return serializeFormula(node.querySelector("math"), node.getAttribute("display") === "true");
    }
    if (node.matches(".tex")) return serializeFormula(node.firstChild, node.matches(".display"));
    if (node.localName === "img") return `[image ${node.naturalWidth}]`;
    const content = [...node.childNodes].map(serializeNode).join("");
    const tag = node.localName === "s" ? "del" : node.localName;
    return HTML_TAGS.has(tag) ? `<${tag}>${content}</${tag}>` : content;
  }

  return serializeNode(root).replace(/\s+/g, " ").replace(/ ?(<\/?\w+>) ?/g, "$1").trim();
}
