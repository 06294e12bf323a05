"""Model-written Markdown proofs that imitate students' notation, for comparison with JupyterLab."""

from dataclasses import dataclass, field

from tests.support.sample_files import encode_base64, make_image


@dataclass
class Proof:
    source: str
    attachments: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    preamble: str = ""  # the source of a Markdown cell at the top of the notebook


def make_attachment(width, image_format="PNG"):
    content = make_image(width, image_format=image_format)
    return {f"image/{image_format.lower()}": encode_base64(content)}


PROOF_SOURCES = {
    "inline": r"For $x<y$ and $y>0$, $|m(x)-m(y)| \le B|x-y|$, so $m$ is $B$-Lipschitz.",
    "stars": r"Let $\mu^*$ and $x^*_1$ be optimal; then $a_i * b_i * c_i$ is *not* emphasised.",
    "newcommand": r"$\newcommand{\nrm}[1]{\lVert #1 \rVert_2}$ Thus $\nrm{u+v} \le \nrm u + 1$.",
    "def": "$\\def\\eps{\\varepsilon}$Fix $\\eps>0$.\n\nTake $\\delta = \\eps/B$.",
    "operator": r"$$\DeclareMathOperator{\TV}{TV} \TV(m) \le B$$ and $\TV(m+c) = \TV(m)$.",
    "gather": "\\begin{gather}\na = b + c \\\\\nd = e + f\n\\end{gather}",
    "multline": "\\begin{multline*}\nm(b) - m(a) = s_1 + s_2 \\\\\n+ s_3 + s_4\n\\end{multline*}",
    "break-in-display": r"$$a = b + c \\ d = e + f$$",
    "break-inline": r"First $a = b \\ c = d$ and then more.",
    "break-in-equation": "\\begin{equation}\nu = v \\\\ w = z\n\\end{equation}",
    "spaced-break": "$$\\begin{aligned}\nf(x) &= x^2 \\\\[4pt]\n&\\le 1\n\\end{aligned}$$",
    "align": "So\n\\begin{align*}\n|a-c| &\\le |a-b| + |b-c| && \\text{(triangle)}\\\\\n"
    "&\\le 2B\n\\end{align*}\nas claimed.",
    "eqnarray": "\\begin{eqnarray}\nx &=& y \\\\\n&<& z\n\\end{eqnarray}",
    "argmin": r"$$\hat\mu = \arg\min_{m} \frac1n \sum_{i=1}^n (Y_i - m(X_i))^2$$",
    "tag": r"$$a^2 + b^2 = c^2 \tag{1}$$ By (1) we are done.",
    "reference": r"By $\eqref{key}$ below, $$s \le B \tag{7} \label{key}$$ and \eqref{key} again.",
    "boxed": r"Hence $\boxed{L = \max_j |s_j|}$. $\blacksquare$",
    "doubled-parentheses": r"Write \\(u\\) for the slope, and \\[u^2 \ge 0\\] follows.",
    "single-parentheses": r"In LaTeX I would write \(u\) and \[v_1\], which Markdown changes.",
    "html": "x<sub>i</sub> and y<sup>2</sup><br>next line, <b>bold</b> and <u>underlined</u>",
    "styled": '<center><font color="red">So</font> <span style="color:blue">$B=1$</span></center>',
    "html-block": '<div class="alert">\nFor all $i<j$ we have **no bold** here.\n</div>',
    "cases": r"$$m(x) = \begin{cases} 0 & x < 1/2 \\ 1 & \text{otherwise} \end{cases}$$",
    "matrix": r"$$\begin{pmatrix}1 & -1 \\ 0 & 1\end{pmatrix}\begin{array}{c|c}a & b\end{array}$$",
    "fonts": r"$\mathbb{R}^d$, $\mathcal{X}$, $\mathbf{w}$, $\boldsymbol\beta$, $\mathrm{Lip}$",
    "roots": r"$\left( \frac{\sqrt{n}}{\sqrt[3]{2}} \right)^{2} \xrightarrow{p} \infty$",
    "cancel": r"$\require{cancel} \cancel{x} + \color{red}{y} \implies \overline{z} \ne 0$",
    "text-with-dollars": r"$x = 0 \text{ if $y > 0$ holds}$ throughout.",
    "prices": r"It costs \\$5, or \\$10 with $n = 2$.",
    "lone-dollar": "A stray $ sign.\n\nThen $k$ is a formula.",
    "spaces": "With $ a + b $ spaced, and $c +\nd$ over two lines.",
    "blank-line": "$$\na = b\n\nc = d\n$$",
    "undefined": r"Since $x \in \R$ and $\abs{x} < 1$, it converges.",
    "unbalanced": r"We get $\frac{a}{b$ by mistake, and $c$ after it.",
    "steps": "1. Sort the $X_i$.\n2. Bound each gap:\n   $$g_i \\le B$$\n   - so that\n3. Add up.",
    "bracket-steps": "(a) True.\n(b) False, as\n1) it jumps\n2) at $1/2$",
    "table": "| $B$ | error |\n|---|--:|\n| $|s| \\le 1$ | 0.3 |\n| 2 | ~~0.2~~ |",
    "code": "Call `f($x$)`, or\n\n```python\ny = '$z$'\n```\n\nwhich gives $y_1$.",
    "indented": "Proof:\n\n    Let $x$ be given.\n\nDone.",
    "headings": "## Step 1\n> **Lemma.** If $a<b$ then __so__.\n\nQED\n---\nline  \nbreak",
    "plain-symbols": "If a < b & c > d then m_i * x_i + y_j * z ≤ ε, see www.a.org or np.sum.",
    "long": "$$"
    + " + ".join(f"|m(x_{{{i + 1}}}) - m(x_{{{i}}})|" for i in range(9))
    + "$$ and $"
    + " + ".join(f"s_{i}" for i in range(25))
    + "$.",
}
PROOFS = {name: Proof(source) for name, source in PROOF_SOURCES.items()} | {
    "macro-from-above": Proof(
        r"So $\lip{m} \le B$.", preamble=r"$\newcommand{\lip}[1]{\rho(#1)}$ Mine."
    ),
    "pasted": Proof(
        "Before ![image.png](attachment:image.png) between ![b](attachment:b.jpg) after.",
        {"b.jpg": make_attachment(32, "JPEG"), "image.png": make_attachment(31)},
    ),
    "pasted-in-tag": Proof(
        'See <img src="attachment:a.png" width="200"> here.', {"a.png": make_attachment(34)}
    ),
    "pasted-in-colab": Proof(
        f"See ![](data:image/png;base64,{encode_base64(make_image(35))}) here."
    ),
    "file": Proof("Page 1: ![](proof.png) end.", files={"proof.png": make_image(36)}),
    "file-in-tag": Proof(
        "<img src='scans/page 2.jpg'/>\n\nThat is all.",
        files={"scans/page 2.jpg": make_image(37, image_format="JPEG")},
    ),
    "file-by-reference": Proof(
        "![scan][1]\n\n[1]: ./wide.gif", files={"wide.gif": make_image(900, image_format="GIF")}
    ),
}
