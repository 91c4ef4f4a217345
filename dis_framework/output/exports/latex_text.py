"""Any text as LaTeX that prints it. The source is ASCII, and needs no package."""

import re
import unicodedata
from functools import lru_cache
from itertools import accumulate, groupby

TEXT = {
    **{character: "\\" + character for character in "_%&#${}"},
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}", '"': r"\texttt{\symbol{34}}",
    "–": "--", "—": "---", "‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "…": r"\dots{}", "§": r"\S{}",
    "ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "æ": r"\ae{}", "Æ": r"\AE{}",
    "œ": r"\oe{}", "Œ": r"\OE{}", "ı": r"\i{}", "°": r"\textdegree{}", "‰": r"\textperthousand{}",
}  # fmt: skip
NAMED = """
α alpha β beta γ gamma δ delta ε varepsilon ϵ epsilon ζ zeta η eta θ theta ϑ vartheta ι iota κ kappa
λ lambda μ mu ν nu ξ xi π pi ρ rho σ sigma ς varsigma τ tau υ upsilon φ phi ϕ phi χ chi ψ psi ω omega
Γ Gamma Δ Delta Θ Theta Λ Lambda Ξ Xi Π Pi Σ Sigma Υ Upsilon Φ Phi Ψ Psi Ω Omega
± pm ∓ mp × times · cdot ≤ leq ≥ geq ≠ neq ≈ approx ∼ sim ∝ propto ∞ infty → to ← leftarrow ↑ uparrow
↓ downarrow √ surd ⊥ perp ∥ parallel ⟨ langle ⟩ rangle ∂ partial ∑ sum ∫ int ℓ ell ħ hbar ′ prime † dagger
""".split()  # noqa: SIM905
MATHS = {
    **{character: f"\\{name}" for character, name in zip(NAMED[::2], NAMED[1::2], strict=True)},
    **{
        greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)
    },
    "−": "-",
}
ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
SCRIPTS = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
# All that a formula may call. Another command might not exist, or might read or write a file.
COMMANDS = {
    *NAMED[1::2], "varphi", "mathrm", "mathbf", "mathit", "mathcal", "rm", "bar", "hat", "tilde", "vec",
    "overline", "frac", "sqrt", "log", "ln", "exp", "sin", "cos", "tan", "max", "min", "le", "ge",
    "rightarrow",
}  # fmt: skip
FORMULA = re.compile(r"([\w ^{}()[\]|/*+=<>.,;:!'-]|\\[A-Za-z,; ])*", re.ASCII)


@lru_cache(maxsize=4096)  # the cells of a large table repeat
def latex_text(text: str) -> str:
    """Text as LaTeX. A character that its standard fonts lack stands as its code, such as [U+4E2D]."""
    parts = []
    characters = re.findall(r".[\u0300-\u036f]*", " ".join(text.split()))  # each with its accents
    for script, run in groupby(characters, _script):
        if script:
            inner = latex_text(unicodedata.normalize("NFKC", "".join(run)))
            parts.append(f"{script}{{{inner}}}")
        else:
            parts += map(_character, run)
    source = ""
    for part in parts:
        # Formulas join, as "$$" would open a display. Dashes, quotes and commas must not.
        if part[0] == "$" and source.endswith("$") and not source.endswith(r"\$"):
            source = source[:-1] + part[1:]
        else:
            source += "{}" * (part[0] in "-'," and source.endswith(part[0])) + part
    return "{}" * source.startswith(("[", "*")) + source  # these would be options of a \\ before them


def _script(character: str) -> str | None:
    """The command that raises or lowers it, for a character such as ² or ᵣ."""
    return SCRIPTS.get(unicodedata.decomposition(character[0]).partition(" ")[0])


def _character(character: str) -> str:
    base, *accents = list(unicodedata.normalize("NFD", character))
    if accents and base.isascii() and base.isalpha() and ACCENTS.keys() >= set(accents):
        for accent in accents:
            base = f"\\{ACCENTS[accent]}{{{base}}}"
        return base
    if character in TEXT:
        return TEXT[character]
    if character in MATHS:
        return f"${{{MATHS[character]}}}$"
    if character.isascii() and character.isprintable():
        return character
    if (usual := unicodedata.normalize("NFKC", character).strip()) not in ("", character):  # as µ for μ
        return latex_text(usual)
    return "".join(f"{{[}}U+{ord(each):04X}]" for each in character)


def latex_label(tex: str) -> str | None:
    """A label with formulas between dollar signs. None if one has more than the symbols of `COMMANDS`."""
    parts = re.split(r"(?<!\\)\$", tex)
    words, formulas = parts[::2], parts[1::2]
    if len(words) == len(formulas) or not all(map(_is_plain, formulas)):
        return None
    # The slashes keep the spaces at the ends of the words.
    words = [latex_text("/" + each.replace(r"\$", "$") + "/")[1:-1] for each in words]
    source = words[0] + "".join(
        f"\\({each}\\){after}" for each, after in zip(formulas, words[1:], strict=True)
    )
    return "{}" * source.startswith(("[", "*")) + source


def _is_plain(formula: str) -> bool:
    """Whether it has only known commands, closed braces, and no character that would end a cell."""
    if "^^" in formula or not COMMANDS.issuperset(
        re.findall(r"\\([A-Za-z]+)", formula)
    ):  # ^^5c is a backslash
        return False
    depths = [0, *accumulate((character == "{") - (character == "}") for character in formula)]
    return bool(FORMULA.fullmatch(formula)) and min(depths) == depths[-1] == 0
